"""A random search over an oversampling pipeline, on every core."""

import logging
import sys

import joblib
import pandas as pd
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline
from scipy.stats import loguniform, randint
from sklearn.model_selection import RandomizedSearchCV
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

logging.basicConfig(filename="campaign.log", level=logging.INFO)
X = pd.read_csv(sys.argv[1])
y = X.pop("target").astype("category").cat.codes
pipeline = Pipeline([("scale", StandardScaler()), ("smote", SMOTE()), ("xgb", XGBClassifier())])
space = {
    "xgb__n_estimators": randint(100, 500),
    "xgb__max_depth": randint(3, 9),
    "xgb__learning_rate": loguniform(0.02, 0.3),
}
search = RandomizedSearchCV(pipeline, space, n_iter=15, cv=3, scoring="roc_auc", n_jobs=-1, random_state=0)
search.fit(X, y)
logging.info("best: %s", search.best_params_)
joblib.dump(search, "campaign.joblib")
