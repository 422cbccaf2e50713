"""Columns of sentences, as TF-IDF features."""

import time
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer

from fptc_tui.data.table import DataTable
from fptc_tui.errors import InputError
from fptc_tui.text import counted

MAX_CATEGORIES = 50
_MOST_WORDS = 20_000
_WORDS_BESIDE_NUMBERS = 300  # so few that the table can stay dense, as many models need
_SAMPLED = 1000
_SENTENCE, _LONG_SENTENCE = 3, 5  # words


def is_free_text(series: Any) -> bool:
    """Say whether its cells have several words and seldom repeat. Longer ones may, as stock phrases do."""
    if series.dtype.kind != "O" or hasattr(series, "cat"):
        return False
    cells = series.dropna()
    cells = cells.iloc[:: max(len(cells) // _SAMPLED, 1)].astype(str)
    if cells.empty:
        return False
    words, distinct = cells.str.count(r"\S*[^\W\d_]{2}\S*").mean(), cells.nunique()
    return (words >= _SENTENCE and distinct > len(cells) / 2) or (
        words >= _LONG_SENTENCE and distinct > MAX_CATEGORIES
    )


def vectorised(table: DataTable, name: str, series: Any, beside_others: bool) -> Any:
    start = time.perf_counter()
    vectoriser = TfidfVectorizer(max_features=_WORDS_BESIDE_NUMBERS if beside_others else _MOST_WORDS)
    try:
        matrix = vectoriser.fit_transform(series.astype(object).fillna("").astype(str))
    except ValueError as error:
        raise InputError(f"column {name!r} holds no words to vectorise. Leave it out with --drop.") from error
    table.vectorising[name] = time.perf_counter() - start
    table.text_notes.append(
        f"Vectorised {name!r} by TF-IDF, as {counted(matrix.shape[1], 'word')} (--no-text leaves it out)."
    )
    table.notes.append(table.text_notes[-1])
    return matrix
