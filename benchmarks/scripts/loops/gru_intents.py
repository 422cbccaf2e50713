"""A GRU over questions of uneven length, with a worker that pads them, and bars for each epoch."""

import sys
from collections import Counter

import pandas as pd
import torch
from torch import nn
from torch.utils.data import DataLoader
from tqdm import tqdm

table = pd.read_csv(sys.argv[1]).sample(frac=1, random_state=1)
words = table["text"].str.lower().str.findall(r"\w+")
vocabulary = {
    word: n for n, (word, _) in enumerate(Counter(w for row in words for w in row).most_common(), 1)
}
labels = pd.factorize(table["target"])[0]
rows = [(torch.tensor([vocabulary[w] for w in row]), label) for row, label in zip(words, labels, strict=True)]


def pad(batch):
    texts, intents = zip(*batch, strict=True)
    return nn.utils.rnn.pad_sequence(texts, batch_first=True), torch.tensor(intents)


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(len(vocabulary) + 1, 128, padding_idx=0)
        self.gru, self.out = nn.GRU(128, 128, batch_first=True, bidirectional=True), nn.Linear(256, 77)

    def forward(self, texts):
        return self.out(self.gru(self.embed(texts))[0].amax(1))


def run_epoch(loader, optimizer=None):
    model.train(optimizer is not None)
    right = seen = 0
    for texts, intents in tqdm(loader, leave=False):
        with torch.set_grad_enabled(optimizer is not None):
            scores = model(texts)
        if optimizer is not None:
            optimizer.zero_grad()
            nn.functional.cross_entropy(scores, intents).backward()
            optimizer.step()
        right += (scores.argmax(1) == intents).sum().item()
        seen += len(intents)
    return right / seen


model = Reader()
adam = torch.optim.Adam(model.parameters(), 2e-3)
training = DataLoader(rows[:11000], 32, shuffle=True, collate_fn=pad, num_workers=1)
testing = DataLoader(rows[11000:], 64, collate_fn=pad)
for epoch in range(int(sys.argv[2])):
    print(epoch, run_epoch(training, adam), run_epoch(testing))
    torch.save({"model": model.state_dict(), "adam": adam.state_dict()}, f"epoch-{epoch % 3}.pt")
