"""A network with one hidden layer in plain numpy, as a textbook has it."""

import sys

import numpy as np
import pandas as pd

table = pd.read_csv(sys.argv[1])
X = table.drop(columns="target").to_numpy(float)
X, labels = (X - X.mean(0)) / (X.std(0) + 1e-9), pd.factorize(table["target"])[0]
Y, rng = np.eye(labels.max() + 1)[labels], np.random.default_rng(0)


class Network:
    def __init__(self, hidden):
        self.first, self.second = (
            rng.normal(0, 0.1, (X.shape[1], hidden)),
            rng.normal(0, 0.1, (hidden, Y.shape[1])),
        )

    def forward(self, rows):
        hidden = np.tanh(rows @ self.first)
        odds = np.exp(hidden @ self.second)
        return hidden, odds / odds.sum(1, keepdims=True)

    def fit(self, X, Y, epochs, size=50, rate=0.05):
        self.losses = []
        for _ in range(epochs):
            order = rng.permutation(len(X))
            for i in range(0, len(X), size):
                rows = order[i : i + size]
                hidden, chances = self.forward(X[rows])
                miss = (chances - Y[rows]) / len(rows)
                self.first -= rate * X[rows].T @ (miss @ self.second.T * (1 - hidden**2))
                self.second -= rate * hidden.T @ miss
            self.losses.append(-np.log((self.forward(X)[1] * Y).sum(1)).mean())
        return self


print(Network(200).fit(X, Y, int(sys.argv[2])).losses[-1])
