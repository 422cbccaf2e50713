"""Tune a text classifier, report on held-out texts, and pickle it."""

import pickle
import sys
from pathlib import Path

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import classification_report
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC

texts = pd.read_csv(sys.argv[1])
train, test = train_test_split(texts, test_size=0.2, random_state=1)
pipeline = Pipeline([("tfidf", TfidfVectorizer(sublinear_tf=True)), ("svm", LinearSVC())])
grid = {"tfidf__ngram_range": [(1, 1), (1, 2)], "svm__C": [0.3, 1, 3]}
search = GridSearchCV(pipeline, grid, cv=3, scoring="f1_macro").fit(train["text"], train["target"])
Path("report.txt").write_text(classification_report(test["target"], search.predict(test["text"])))
Path("intents.pkl").write_bytes(pickle.dumps(search.best_estimator_))
