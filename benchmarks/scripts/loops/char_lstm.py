"""A character model trained by steps in a `while`, with an evaluation now and then."""

import sys

import pandas as pd
import torch
from torch import nn

max_steps, eval_every, length = int(sys.argv[2]), 200, 48
text = "\n".join(pd.read_csv(sys.argv[1])["text"])
alphabet = {letter: code for code, letter in enumerate(sorted(set(text)))}
codes = torch.tensor([alphabet[letter] for letter in text])
parts = {"train": codes[:-50000], "valid": codes[-50000:]}


class Writer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.lstm = nn.Embedding(len(alphabet), 32), nn.LSTM(32, 192, batch_first=True)
        self.out = nn.Linear(192, len(alphabet))

    def forward(self, x, y):
        return nn.functional.cross_entropy(self.out(self.lstm(self.embed(x))[0]).transpose(1, 2), y)


def get_batch(part):
    starts = torch.randint(len(parts[part]) - length - 1, (32, 1)) + torch.arange(length)
    return parts[part][starts], parts[part][starts + 1]


@torch.no_grad()
def estimate_loss():
    found = {}
    for part in parts:
        losses = torch.zeros(60)
        for k in range(60):
            losses[k] = model(*get_batch(part))
        found[part] = losses.mean().item()
    return found


model = Writer()
optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
step = 0
while True:
    if step % eval_every == 0:
        print(step, estimate_loss())
        torch.save({"model": model.state_dict(), "step": step}, "writer.pt")
    loss = model(*get_batch("train"))
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    step += 1
    if step > max_steps:
        break
