"""A nightly job that knows nothing of fptc-tui. Price it with:

    fptc-tui predict --script examples/train_flights.py -- flights.csv.gz

The file holds nycflights13's flights, with `target` 1 for those that arrived over 15 minutes late.
"""

import argparse
from pathlib import Path

import joblib
import lightgbm as lgb
import optuna
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

parser = argparse.ArgumentParser()
parser.add_argument("flights")
parser.add_argument("--model", type=Path, default="models/delays.joblib")
parser.add_argument("--trials", type=int, default=25)
args = parser.parse_args()

flights = pd.read_csv(args.flights, parse_dates=["time_hour"])
flights["weekday"] = flights["time_hour"].dt.weekday
codes = ["carrier", "origin", "dest"]
X = flights.drop(columns=["target", "time_hour", "tailnum"]).astype(dict.fromkeys(codes, "category"))
y = flights["target"]

encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
columns = make_column_transformer((encoder, codes), remainder="passthrough")
baseline = make_pipeline(columns, RandomForestClassifier(50, min_samples_leaf=20, n_jobs=-1))
print("forest:", cross_val_score(baseline, X, y, cv=5, scoring="roc_auc").mean())

X_train, X_valid, y_train, y_valid = train_test_split(X, y, stratify=y, random_state=0)


def objective(trial):
    model = lgb.LGBMClassifier(
        n_estimators=trial.suggest_int("n_estimators", 150, 500),
        num_leaves=trial.suggest_int("num_leaves", 15, 127, log=True),
        learning_rate=trial.suggest_float("learning_rate", 0.02, 0.3, log=True),
        min_child_samples=trial.suggest_int("min_child_samples", 10, 200),
        verbose=-1,
    )
    model.fit(X_train, y_train)
    return roc_auc_score(y_valid, model.predict_proba(X_valid)[:, 1])


study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(objective, n_trials=args.trials)
print("LightGBM:", study.best_value)

best = lgb.LGBMClassifier(**study.best_params, verbose=-1).fit(X, y)
args.model.parent.mkdir(exist_ok=True)
joblib.dump(best, args.model)
