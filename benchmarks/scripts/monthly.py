"""Features by pandas, then a backtest: train on the months so far, and predict the next."""

import sys

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

flights = pd.read_csv(sys.argv[1])
for key in ("carrier", "dest", "origin", "tailnum", "time_hour"):
    flights[key] = flights.groupby(key)["flight"].transform("size")
flights["speed"] = flights["distance"] / (flights["sched_arr_time"] - flights["sched_dep_time"]).clip(30)
losses = {}
for month in range(3, 13):
    past, present = flights[flights["month"] < month], flights[flights["month"] == month]
    model = HistGradientBoostingClassifier(max_iter=250, early_stopping=False)
    model.fit(past.drop(columns="target"), past["target"])
    losses[month] = log_loss(present["target"], model.predict_proba(present.drop(columns="target")))
pd.Series(losses).to_csv("backtest.csv")
