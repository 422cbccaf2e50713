"""An MLP in five folds with out-of-fold predictions, and then on all rows."""

import sys

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold
from torch import nn

table = pd.read_csv(sys.argv[1])
table = ((table - table.mean()) / table.std()).astype("float32")
X, y = torch.tensor(table.drop(columns="target").to_numpy()), torch.tensor(table[["target"]].to_numpy())


def fit(X, y, epochs=int(sys.argv[2]), size=256):
    net = nn.Sequential(
        nn.Linear(9, 256), nn.BatchNorm1d(256), nn.SiLU(), nn.Linear(256, 256), nn.SiLU(), nn.Linear(256, 1)
    )
    optimizer = torch.optim.AdamW(net.parameters())
    for _ in range(epochs):
        order = torch.randperm(len(X))
        for start in range(0, len(X) - 1, size):
            rows = order[start : start + size]
            optimizer.zero_grad()
            nn.functional.mse_loss(net(X[rows]), y[rows]).backward()
            optimizer.step()
    return net.eval()


out_of_fold = np.zeros(y.shape)
for fold, (train, valid) in enumerate(KFold(5, shuffle=True, random_state=0).split(X)):
    out_of_fold[valid] = fit(X[train], y[train])(X[valid]).detach().numpy()
    print(fold, r2_score(y[valid], out_of_fold[valid]))
print("all folds:", r2_score(y, out_of_fold))
torch.save(fit(X, y).state_dict(), "final.pt")
