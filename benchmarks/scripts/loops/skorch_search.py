"""A grid search over a skorch net in a pipeline."""

import sys

import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skorch import NeuralNetClassifier
from torch import nn


class Net(nn.Sequential):
    def __init__(self, width=64):
        super().__init__(
            nn.Linear(16, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 10)
        )


table = pd.read_csv(sys.argv[1])
X, y = table.drop(columns="target").to_numpy("float32"), table["target"].to_numpy("int64")
net = NeuralNetClassifier(Net, criterion=nn.CrossEntropyLoss, max_epochs=int(sys.argv[2]), verbose=0)
grid = {"neuralnetclassifier__lr": [0.03, 0.1], "neuralnetclassifier__module__width": [64, 384]}
search = GridSearchCV(make_pipeline(StandardScaler(), net), grid, cv=3).fit(X, y)
print(search.best_params_, search.best_score_)
