"""An autoencoder in Lightning, with accumulated gradients, validation and its usual checkpoints."""

import sys
from itertools import pairwise

import lightning as L
import pandas as pd
import torch
from torch import nn
from torch.utils.data import DataLoader, random_split


class Autoencoder(L.LightningModule):
    def __init__(self, width):
        super().__init__()
        sizes = width, 512, 32, 512
        layers = [part for a, b in pairwise(sizes) for part in (nn.Linear(a, b), nn.GELU())]
        self.net = nn.Sequential(*layers, nn.Linear(512, width))

    def training_step(self, batch, _):
        loss = nn.functional.mse_loss(self.net(batch), batch)
        self.log("loss", loss)
        return loss

    def validation_step(self, batch, _):
        self.log("val_loss", nn.functional.mse_loss(self.net(batch), batch), prog_bar=True)

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), 1e-3)


X = torch.tensor(pd.read_csv(sys.argv[1]).drop(columns="target").to_numpy("float32"))
train, valid = random_split((X - X.mean(0)) / (X.std(0) + 1e-6), [0.75, 0.25])
trainer = L.Trainer(
    max_epochs=int(sys.argv[2]), accumulate_grad_batches=2, callbacks=[L.pytorch.callbacks.TQDMProgressBar()]
)
trainer.fit(Autoencoder(X.shape[1]), DataLoader(train, 64, shuffle=True), DataLoader(valid, 64))
