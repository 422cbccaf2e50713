"""One fit of a benchmark, and the forms that its data may take."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.experimental import enable_iterative_imputer  # noqa: F401

from benchmarks.common import dataset
from fptc_tui.data.rows import take
from fptc_tui.predict.naming import build_model

UNKNOWN = "unknown classes"
_JITTER = 0.05  # of a standardised column, so that a repeated row is a new one
_VALIDATION_SHARE = 0.2
_QUERY_ROWS = 20
_WIDE_COLUMNS = 2800
QUIET = {
    "lightgbm": {"verbose": -1},
    "catboost": {"verbose": False, "allow_writing_files": False},
}


def _with_gaps(X: Any, y: Any) -> tuple[Any, Any]:
    return np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X), y


def _widened(X: Any, y: Any) -> tuple[Any, Any]:
    return np.tanh(X @ np.random.default_rng(0).standard_normal((X.shape[1], _WIDE_COLUMNS)) / 20), y


def _with_categories(X: Any, y: Any) -> tuple[Any, Any]:
    texts = [name for name in X if X[name].dtype.kind not in "biuf"]
    return X.astype(dict.fromkeys(texts, "category")), y


# Each is made from one of `dataset`'s own forms.
_FORMS: dict[str, tuple[str, Callable[[Any, Any], tuple[Any, Any]]]] = {
    "positive": ("dense", lambda X, y: (X - X.min(axis=0), y - y.min() + 0.1 if y.dtype.kind == "f" else y)),
    "codes": ("dense", lambda X, y: (np.clip(2 * X + 4, 0, 8).astype(int), y)),
    "gaps": ("dense", _with_gaps),
    "outputs": ("dense", lambda X, y: (X[:, 3:], X[:, :3] + y[:, None])),
    "labels": ("dense", lambda X, y: (X[:, 3:], (X[:, :3] > 0).astype(int))),
    "unlabelled": ("dense", lambda X, y: (X, np.where(np.arange(len(y)) % 5, -1, y))),
    "wide": ("dense", _widened),
    "column": ("dense", lambda X, y: (X[:, 0], y)),
    "counts": ("raw", lambda X, y: (sparse.csr_matrix(X), y)),
    "text": ("table", lambda X, y: (X["text"].tolist(), y)),
    "words": ("table", lambda X, y: ([dict.fromkeys(text.split(), 1) for text in X["text"]], y)),
    "categories": ("table", _with_categories),
}


def resized(X: Any, y: Any, rows: int) -> tuple[Any, Any]:
    """A random sample, or past the data's own rows, those rows over again."""
    random = np.random.default_rng(0)
    chosen = np.resize(random.permutation(len(y)), rows)
    X, again = take(X, chosen), len(y)
    if rows > again and isinstance(X, np.ndarray):
        X[again:] += _JITTER * random.standard_normal(X[again:].shape, dtype=np.float32) * (X[again:] != 0)
    return X, take(y, chosen)


@dataclass(frozen=True)
class Case:
    group: str
    dataset: str
    title: str
    model: Callable[[], Any]
    form: str = "dense"
    rows: int | None = None
    fit_params: dict[str, Any] = field(default_factory=dict)
    made: Callable[[], tuple[Any, Any]] | None = None  # data that is no shared file
    ends: bool = True

    @property
    def key(self) -> str:
        about = [
            self.dataset,
            *[self.form] * (self.form != "dense"),
            *[f"{self.rows} rows"] * bool(self.rows),
        ]
        return f"{self.title} on {', '.join(about)}"

    def data(self) -> tuple[Any, Any]:
        base, change = _FORMS.get(self.form, (self.form, lambda X, y: (X, y)))
        X, y = self.made() if self.made else dataset(self.dataset, base)
        return change(*(resized(X, y, self.rows) if self.rows else (X, y)))

    def arguments(self) -> tuple[Any, Any, Any, dict[str, Any]]:
        """The model, X, y and the keywords of `fit`, with what a booster's settings call for."""
        model, (X, y), keywords = self.model(), self.data(), dict(self.fit_params)
        params = model.get_params(deep=False)
        if self.form == "categories" and "CatBoost" in self.title:
            keywords["cat_features"] = [name for name in X if X[name].dtype == "category"]
        if "Ranker" in self.title:
            rows = len(y) - len(y) % _QUERY_ROWS
            X, y, queries = X[:rows], np.digitize(y[:rows], [-1, 0, 1]), np.arange(rows) // _QUERY_ROWS
            by_size = {"group": np.bincount(queries)}
            keywords |= {"group_id": queries} if "CatBoost" in self.title else by_size
        if params.get("early_stopping_rounds"):
            order = np.random.default_rng(0).permutation(len(y))
            valid, train = np.split(order, [int(_VALIDATION_SHARE * len(y))])
            keywords["eval_set"] = [(take(X, valid), take(y, valid))]
            keywords |= {"verbose": False} if "XGB" in self.title else {}
            X, y = take(X, train), take(y, train)
        return model, X, y, keywords


def _disguised(model: Any) -> Any:
    """With a `fit` of its own, it is no estimator that we know."""
    known = type(model)

    def fit(self: Any, X: Any, y: Any = None) -> Any:
        return known.fit(self, X, y)

    return type(f"Own{known.__name__}", (known,), {"fit": fit})(**model.get_params(deep=False))


def listed(group: str, text: str) -> list[Case]:
    """Each line is `dataset[/form][:rows] model [KEY=VALUE ...]`."""

    def case(data: str, name: str, *params: str) -> Case:
        data, _, rows = data.partition(":")
        data, _, form = data.partition("/")
        title = " ".join(["Own" * (group == UNKNOWN) + name.rpartition(".")[2], *params])

        def model() -> Any:
            made = build_model(name, params).set_params(**QUIET.get(name.partition(".")[0], {}))
            return _disguised(made) if group == UNKNOWN else made

        return Case(group, data, title, model, form or "dense", int(rows) if rows else None)

    return [case(*line.split()) for line in text.strip().splitlines()]
