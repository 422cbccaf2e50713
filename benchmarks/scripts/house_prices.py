"""Find XGBoost's rounds by cross-validation with an early stop, then train on all rows."""

import sys

import pandas as pd
import xgboost as xgb

X = pd.read_csv(sys.argv[1])
houses = xgb.DMatrix(X.drop(columns="target"), X["target"])
params = {"eta": 0.03, "max_depth": 7, "subsample": 0.8, "colsample_bytree": 0.8}
curve = xgb.cv(params, houses, 3000, nfold=5, early_stopping_rounds=50, seed=0)
xgb.train(params, houses, len(curve)).save_model("houses.json")
