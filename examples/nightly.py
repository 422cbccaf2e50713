"""Retrain each night on data that grows, but only if the fit will end inside its window.

Several nights are played one after another. Afterwards, look at `fptc-tui history`.
"""

import argparse
import sys

from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from fptc_tui import estimate, track


def retrain(X, y, window):
    model = RandomForestClassifier(n_estimators=100)
    guess = estimate(model, X, y, budget=5, name="nightly")
    print(f"{len(y):,} rows: {guess.seconds:.2f} s, at most {guess.high:.2f} s, by {guess.method}")
    for warning in guess.warnings:
        print(f"  {warning}", file=sys.stderr)
    if guess.high > window:
        print("That may miss the window, so yesterday's model stays.", file=sys.stderr)
        sys.exit(3)
    with track(model, X, y, name="nightly"):
        model.fit(X, y)
    return model


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--nights", type=int, default=6)
parser.add_argument("--rows", type=int, default=4000, help="on the first night; 10%% more each night")
parser.add_argument("--window", type=float, default=600, help="seconds")
arguments = parser.parse_args()

sizes = [round(arguments.rows * 1.1**night) for night in range(arguments.nights)]
X, y = make_classification(sizes[-1], 30, n_informative=10, random_state=0)
for rows in sizes:
    retrain(X[:rows], y[:rows], arguments.window)
