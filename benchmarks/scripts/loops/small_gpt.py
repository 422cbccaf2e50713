"""A small GPT, trained by steps with accumulated gradients, a schedule, and samples now and then."""

import math
import sys

import pandas as pd
import torch
from torch import nn
from tqdm import trange

STEPS, ACCUMULATE, CONTEXT, WIDTH = int(sys.argv[2]), 4, 64, 128
data = torch.tensor(list(" ".join(pd.read_csv(sys.argv[1])["text"]).encode()))
mask = nn.Transformer.generate_square_subsequent_mask(CONTEXT)


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.bytes, self.places = nn.Embedding(256, WIDTH), nn.Parameter(torch.zeros(CONTEXT, WIDTH))
        layer = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, 0.0, batch_first=True, norm_first=True)
        self.blocks, self.head = (
            nn.TransformerEncoder(layer, 3, enable_nested_tensor=False),
            nn.Linear(WIDTH, 256),
        )

    def forward(self, x):
        return self.head(self.blocks(self.bytes(x) + self.places, mask, is_causal=True))


def loss_on_a_batch(part):
    rows = torch.randint(len(part) - CONTEXT - 1, (12, 1)) + torch.arange(CONTEXT)
    return nn.functional.cross_entropy(model(part[rows]).flatten(0, 1), part[rows + 1].flatten())


model = GPT()
optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.1)
for step in trange(1, STEPS + 1):
    for group in optimizer.param_groups:
        group["lr"] = 2e-3 * min(step / 100, 0.5 + 0.5 * math.cos(math.pi * step / STEPS))
    for _ in range(ACCUMULATE):
        (loss_on_a_batch(data[:-40000]) / ACCUMULATE).backward()
    optimizer.step()
    optimizer.zero_grad(set_to_none=True)
    if step % 250 == 0 or step == STEPS:
        with torch.no_grad():
            print(step, sum(loss_on_a_batch(data[-40000:]).item() for _ in range(100)) / 100)
            text = data[None, :CONTEXT]
            for _ in range(200):
                following = torch.multinomial(model(text[:, -CONTEXT:])[:, -1].softmax(-1), 1)
                text = torch.cat([text, following], 1)
        print(bytes(text[0].tolist()))
        torch.save(model.state_dict(), "gpt.pt")
