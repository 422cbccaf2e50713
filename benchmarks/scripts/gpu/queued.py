"""Large matrix products with nothing that waits for the device, so that its queue runs far ahead."""

import torch
from torch import nn

net = nn.Sequential(*(nn.Linear(8192, 8192) for _ in range(4))).cuda()
X, optimiser = torch.randn(4096, 8192, device="cuda"), torch.optim.SGD(net.parameters(), 1e-4)
for _ in range(220):
    optimiser.zero_grad()
    net(X).square().mean().backward()
    optimiser.step()
torch.save(net[0].bias.cpu(), "bias.pt")
