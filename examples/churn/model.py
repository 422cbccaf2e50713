"""Builds the model and scores it."""

from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline


def build(settings):
    forest = RandomForestClassifier(settings.trees, min_samples_leaf=settings.min_samples_leaf, n_jobs=-1)
    return make_pipeline(SimpleImputer(), forest)


def validate(model, X, y, folds):
    scores = cross_val_score(model, X, y, cv=folds, scoring="roc_auc")
    return {"auc": float(scores.mean()), "auc_deviation": float(scores.std())}
