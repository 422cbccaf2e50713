"""One booster for each destination, made in a comprehension. The airports differ in size a thousandfold."""

import sys

import lightgbm as lgb
import pandas as pd

flights = pd.read_csv(sys.argv[1]).astype({"carrier": "category", "origin": "category"})
columns = ["month", "day", "sched_dep_time", "sched_arr_time", "carrier", "origin"]
airports = {name: rows for name, rows in flights.groupby("dest") if rows["target"].nunique() > 1}


def train(rows):
    model = lgb.LGBMClassifier(n_estimators=int(sys.argv[2]), learning_rate=0.02, n_jobs=1, verbose=-1)
    return model.fit(rows[columns], rows["target"])


models = {airport: train(rows) for airport, rows in airports.items()}
print(len(models), models["ATL"].feature_importances_)
