"""A CNN on boards of Connect Four in Lightning, by `max_steps`, validated several times in an epoch."""

import sys

import pandas as pd
import pytorch_lightning as pl
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split


class Boards(pl.LightningDataModule):
    def setup(self, stage):
        table = pd.read_csv(sys.argv[1])
        cells = torch.tensor(table.drop(columns="target").to_numpy("int64"))
        planes = nn.functional.one_hot(cells).view(-1, 7, 6, 3).permute(0, 3, 1, 2).float()
        self.parts = random_split(
            TensorDataset(planes, torch.tensor(pd.factorize(table["target"])[0])), [0.8, 0.2]
        )

    def train_dataloader(self):
        return DataLoader(self.parts[0], 128, shuffle=True)

    def val_dataloader(self):
        return DataLoader(self.parts[1], 256)


class Judge(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(
            *(nn.Conv2d(3, 48, 3, padding=1), nn.BatchNorm2d(48), nn.ReLU()),
            *(nn.Conv2d(48, 48, 3, padding=1), nn.ReLU(), nn.Flatten(), nn.Linear(48 * 42, 3)),
        )

    def training_step(self, batch, _):
        return nn.functional.cross_entropy(self.net(batch[0]), batch[1])

    def validation_step(self, batch, _):
        self.log("accuracy", (self.net(batch[0]).argmax(1) == batch[1]).float().mean())

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


best = pl.callbacks.ModelCheckpoint(monitor="accuracy", mode="max", save_last=True)
trainer = pl.Trainer(
    max_steps=int(sys.argv[2]), val_check_interval=0.5, callbacks=[best, pl.callbacks.TQDMProgressBar()]
)
trainer.fit(Judge(), Boards())
