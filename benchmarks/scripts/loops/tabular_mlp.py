"""An MLP on a table: epochs, a DataLoader, validation, and a checkpoint of the best."""

import sys

import pandas as pd
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split

EPOCHS = int(sys.argv[2])
torch.manual_seed(0)
table = pd.read_csv(sys.argv[1])
X = torch.tensor(table.drop(columns="target").to_numpy("float32"))
y = torch.tensor(pd.factorize(table["target"])[0])
train, valid = random_split(TensorDataset((X - X.mean(0)) / (X.std(0) + 1e-6), y), [0.8, 0.2])
train_loader, valid_loader = DataLoader(train, 64, shuffle=True), DataLoader(valid, 256)

model = nn.Sequential(
    nn.Linear(X.shape[1], 256), nn.ReLU(), nn.Dropout(0.2), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 2)
)
optimizer = torch.optim.Adam(model.parameters(), 1e-3)
best, history = 0, []
for epoch in range(EPOCHS):
    model.train()
    for xb, yb in train_loader:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(xb), yb).backward()
        optimizer.step()
    model.eval()
    correct = 0
    with torch.no_grad():
        for xb, yb in valid_loader:
            correct += (model(xb).argmax(1) == yb).sum().item()
    history.append(correct / len(valid))
    if history[-1] > best:
        best = history[-1]
        torch.save(model.state_dict(), "best.pt")
    print(f"epoch {epoch + 1}: {history[-1]:.4f}")
pd.DataFrame({"epoch": range(EPOCHS), "accuracy": history}).to_csv("history.csv")
