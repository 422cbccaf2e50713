"""A convolutional net with batch norm, in mixed precision, fed by a loader with workers."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

device = "cuda" if torch.cuda.is_available() else "cpu"
data = TensorDataset(torch.randn(20_000, 3, 64, 64), torch.randint(10, (20_000,)))
loader = DataLoader(data, 256, shuffle=True, num_workers=4, pin_memory=True)
layers = []
for before, after in ((3, 128), (128, 256), (256, 256), (256, 512)):
    layers += [nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU()]
net = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 10)).to(device)
optimiser = torch.optim.AdamW(net.parameters())
for epoch in range(6):
    for images, labels in loader:
        with torch.autocast(device, torch.bfloat16):
            loss = nn.functional.cross_entropy(net(images.to(device)), labels.to(device))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    print(epoch, loss.item())
    torch.save(net.state_dict(), "net.pt")
