"""One forest for each route. The routes are of very uneven size, and the largest come last."""

import sys

import joblib
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

flights = pd.read_csv(sys.argv[1])
flights["route"] = flights["origin"] + "-" + flights["dest"] + "-" + flights["carrier"]
flights = flights.loc[flights.groupby("route")["route"].transform("size").sort_values(kind="stable").index]
features = ["month", "day", "sched_dep_time", "sched_arr_time"]

models, report = {}, []
for route, group in flights.groupby("route", sort=False):
    if len(group) < 30:
        continue
    model = RandomForestClassifier(int(sys.argv[2]), min_samples_leaf=5, random_state=0)
    model.fit(group[features], group["target"])
    models[route] = model
    report.append({"route": route, "flights": len(group), "top": model.feature_importances_.argmax()})
pd.DataFrame(report).to_csv("routes.csv")
joblib.dump(models[max(models)], "last.joblib")
