"""Loads the customers."""

import pandas as pd
from sklearn.datasets import make_classification


def load(settings):
    if settings.path:
        table = pd.read_csv(settings.path)
        return table.drop(columns="target"), table["target"]
    X, y = make_classification(
        settings.rows, 25, n_informative=18, n_clusters_per_class=6, weights=[0.8], random_state=0
    )
    return pd.DataFrame(X).add_prefix("feature_"), pd.Series(y)
