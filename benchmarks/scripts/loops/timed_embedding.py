"""Embeddings that are trained for a set time."""

import sys
import time

import pandas as pd
import torch

flights = pd.read_csv(sys.argv[1], usecols=["tailnum", "dest", "target"]).dropna()
planes, places = (torch.tensor(pd.factorize(flights[name])[0]) for name in ("tailnum", "dest"))
late = torch.tensor(flights["target"].to_numpy("float32"))
first, second = (torch.nn.Embedding(int(each.max()) + 1, 32) for each in (planes, places))
optimizer = torch.optim.Adam([first.weight, second.weight], 0.01)

start, steps = time.time(), 0
while time.time() - start < float(sys.argv[2]):
    rows = torch.randint(len(late), (1024,))
    scores = (first(planes[rows]) * second(places[rows])).sum(1)
    loss = torch.nn.functional.binary_cross_entropy_with_logits(scores, late[rows])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    steps += 1
print(steps, "steps, loss", loss.item())
