"""A CNN on upscaled digits, with augmentation in a Dataset, and train and test functions."""

import argparse

import pandas as pd
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Digits(Dataset):
    def __init__(self, table, augment):
        images = torch.tensor(table.drop(columns="target").to_numpy("float32")).view(-1, 1, 8, 8) / 16
        self.images = F.interpolate(images, size=28, mode="bilinear")
        self.labels, self.augment = torch.tensor(table["target"].to_numpy("int64")), augment

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        image = self.images[index]
        if self.augment:
            image = image.roll(torch.randint(-2, 3, (2,)).tolist(), (1, 2)) + 0.05 * torch.randn_like(image)
        return image, self.labels[index]


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(1, 32, 3), nn.Conv2d(32, 64, 3)
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(9216, 128), nn.ReLU(), nn.Linear(128, 10))

    def forward(self, x):
        return self.head(F.max_pool2d(F.relu(self.second(F.relu(self.first(x)))), 2))


def train(args, model, loader, optimizer, epoch):
    model.train()
    for number, (images, labels) in enumerate(loader):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        if number % args.log_every == 0:
            print(f"epoch {epoch}, {number}/{len(loader)}: {loss.item():.4f}")
            if args.dry_run:
                break


@torch.no_grad()
def test(model, loader):
    model.eval()
    return sum((model(images).argmax(1) == labels).sum().item() for images, labels in loader)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("digits")
    parser.add_argument("epochs", type=int)
    parser.add_argument("--log-every", type=int, default=10)
    parser.add_argument("--dry-run", action="store_true")
    args = parser.parse_args()
    table = pd.read_csv(args.digits)
    train_loader = DataLoader(Digits(table[:4500], True), 64, shuffle=True)
    test_loader = DataLoader(Digits(table[4500:], False), 128)
    model = Net()
    optimizer = torch.optim.Adadelta(model.parameters())
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.9)
    for epoch in range(1, args.epochs + 1):
        train(args, model, train_loader, optimizer, epoch)
        print("correct:", test(model, test_loader))
        scheduler.step()
    torch.save(model.state_dict(), "cnn.pt")


if __name__ == "__main__":
    main()
