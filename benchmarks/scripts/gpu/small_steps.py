"""A small net, whose time goes to launching kernels, with a validation after each epoch."""

import torch
from torch import nn

X, y = torch.randn(100_000, 40, device="cuda"), torch.randn(100_000, 1, device="cuda")
net = nn.Sequential(nn.Linear(40, 128), nn.GELU(), nn.Linear(128, 1)).cuda()
optimiser = torch.optim.Adam(net.parameters())
for epoch in range(30):
    for rows in torch.randperm(len(X), device="cuda").split(64):
        optimiser.zero_grad()
        nn.functional.mse_loss(net(X[rows]), y[rows]).backward()
        optimiser.step()
    with torch.no_grad():
        print(epoch, nn.functional.mse_loss(net(X), y).item())
