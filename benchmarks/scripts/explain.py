"""Fit a forest, find its important features, and log them to SQLite."""

import sqlite3
import sys

import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.model_selection import train_test_split

X = pd.read_csv(sys.argv[1])
X_train, X_test, y_train, y_test = train_test_split(X.drop(columns="target"), X["target"], random_state=0)
forest = RandomForestRegressor(150, max_features=0.5, n_jobs=-1).fit(X_train, y_train)
print(forest.score(X_test, y_test))
found = permutation_importance(forest, X_test, y_test, n_repeats=8)
with sqlite3.connect("runs.db") as database:
    pd.Series(found.importances_mean, X_test.columns).to_sql("importance", database, if_exists="append")
