"""`partial_fit` over epochs, and over chunks that a generator with no length makes."""

import sys

import pandas as pd
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier
from tqdm import trange

questions = pd.read_csv(sys.argv[1])
hasher, classes = HashingVectorizer(n_features=2**16, ngram_range=(1, 2)), questions["target"].unique()


def chunks(table, size=500):
    for start in range(0, len(table), size):
        part = table[start : start + size]
        yield hasher.transform(part["text"]), part["target"]


model = SGDClassifier(loss="log_loss")
for epoch in trange(int(sys.argv[2])):
    for X, y in chunks(questions.sample(frac=1, random_state=epoch)):
        model.partial_fit(X, y, classes=classes)
print(model.score(hasher.transform(questions["text"]), questions["target"]))
