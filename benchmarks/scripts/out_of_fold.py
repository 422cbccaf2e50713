"""A competition's loop: LightGBM's own API, a model a fold, and out-of-fold predictions."""

import sys

import lightgbm as lgb
import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

X = pd.read_csv(sys.argv[1])
y = X.pop("target").astype("category").cat.codes
params = {"objective": "multiclass", "num_class": 3, "learning_rate": 0.05, "num_leaves": 63, "verbose": -1}
predictions = np.zeros((len(X), 3))
for fold, (train, valid) in enumerate(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)):
    train_set = lgb.Dataset(X.iloc[train], y.iloc[train])
    valid_set = lgb.Dataset(X.iloc[valid], y.iloc[valid])
    booster = lgb.train(params, train_set, 400, valid_sets=[valid_set])
    predictions[valid] = booster.predict(X.iloc[valid])
    booster.save_model(f"fold{fold}.txt")
pd.DataFrame(predictions).add_prefix("p").to_parquet("out_of_fold.parquet")
