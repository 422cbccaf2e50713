"""What a column of text holds: numbers, dates or categories. Each distinct cell is looked at once."""

import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from fptc_tui.data import spelling
from fptc_tui.data.options import ReadOptions
from fptc_tui.errors import InputError

_MOSTLY = 0.6
_FEW = 10


@dataclass(frozen=True)
class DataColumn:
    """A column of the data.

    `values` are numbers, days or category codes, with NaN where a cell is missing.
    """

    kind: Literal["numbers", "dates", "categories"]
    values: Any
    levels: int = 0
    merged: int = 0  # spellings that differed from another only in case or spacing


def _numbers(name: str, cells: list[str], file_mark: str | None) -> list[float]:
    marks = [mark for mark, pattern in spelling.NUMBER.items() if all(map(pattern.fullmatch, cells))]
    if not marks:
        odd = next(cell for cell in cells if not spelling.NUMBER[file_mark or "."].fullmatch(cell))
        raise InputError(f"column {name!r} mixes decimal points and commas, as in {odd!r}. Use one spelling.")
    if len(marks) == 2 and file_mark is None and (odd := next((c for c in cells if "," in c), "")):
        raise InputError(
            f"in column {name!r}, the comma of {odd!r} may mark decimals or thousands. "
            "Name the decimal mark: --decimal , or --decimal ."
        )
    mark = file_mark if file_mark in marks else marks[0]
    return [spelling.to_float(cell, mark or ".") for cell in cells]


def _day_first(name: str, cells: list[str], order: str | None) -> bool:
    pairs = {c: (int(m[1]), int(m[2])) for c in cells if (m := spelling.YEAR_LAST.fullmatch(c))}
    day_first = any(first > 12 for first, _ in pairs.values())
    month_first = any(second > 12 for _, second in pairs.values())
    if day_first and month_first:
        raise InputError(
            f"column {name!r} mixes day-first and month-first dates. Use one order, or --drop it."
        )
    unclear = next((cell for cell, (first, second) in pairs.items() if first != second), None)
    if day_first or month_first or unclear is None:
        return day_first
    if order is None:
        raise InputError(
            f"in column {name!r}, the date {unclear!r} may have its day or its month first. "
            "Say which with --dates day-first or --dates month-first."
        )
    return order == "day-first"


def days(moments: Any) -> Any:
    return np.asarray((pd.to_datetime(moments, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1))


def _dates(name: str, cells: list[str], order: str | None) -> Any:
    day_first = _day_first(name, cells, order)
    texts, found = pd.Series(cells).str.upper(), np.full(len(cells), np.nan)
    # pandas would apply dayfirst to 2024-01-02 as well.
    year_last = np.array([bool(spelling.YEAR_LAST.fullmatch(cell)) for cell in cells])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for part, first in ((year_last, day_first), (~year_last, False)):
            for format_ in (None, "mixed"):  # one format for all is far quicker
                left = part & np.isnan(found)
                found[left] = days(
                    pd.to_datetime(texts[left], format=format_, dayfirst=first, errors="coerce", utc=True)
                )
    if np.isnan(found).any():
        odd = cells[int(np.isnan(found).argmax())]
        raise InputError(f"column {name!r} holds {odd!r}, which is no date. Mend it, or give --missing.")
    return found


class _Distinct:
    def __init__(self, series: Any, options: ReadOptions) -> None:
        try:
            self.codes, raw = pd.factorize(series)
        except TypeError as error:
            raise InputError(
                f"column {series.name!r} holds lists or records. Leave it out with --drop."
            ) from error
        self.series, self.raw = series, list(raw)
        self.cells = [spelling.tidy(cell) for cell in self.raw]
        self.counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.raw))
        missing = {*spelling.MISSING, *spelling.SPREADSHEET_ERRORS, *map(spelling.tidy, options.missing)}
        self.present = [i for i, cell in enumerate(self.cells) if cell not in missing]

    def spread(self, indices: list[int], values: Any) -> Any:
        by_code = np.full(len(self.cells) + 1, np.nan)  # the last is for code -1, a missing cell
        by_code[indices] = values
        return by_code[self.codes]

    def of_kind(self, kind: str, *patterns: Any) -> list[int]:
        """Return the cells of this kind, if the column is one of them."""
        # A stray word among them is an error.
        filled = [i for i in self.present if self.cells[i] not in spelling.NO_NUMBER]
        hits = [i for i in filled if any(pattern.fullmatch(self.cells[i]) for pattern in patterns)]
        strays = sorted(set(filled) - set(hits))
        if not strays:
            return hits
        graded = len(filled) <= _FEW and self.counts[strays].min() > 1  # such as 2, 3, 4, more
        if graded or len(strays) > _FEW or self.counts[hits].sum() < _MOSTLY * self.counts[filled].sum():
            return []
        row = self.series.index[int((self.codes == strays[0]).argmax())] + 1
        raise InputError(
            f"column {self.series.name!r} holds {kind}, "
            f"but data row {row} has {str(self.raw[strays[0]])[:60]!r}."
            " Mend it, name it with --missing, or leave the column out with --drop."
        )


def understand(series: Any, options: ReadOptions, file_mark: str | None) -> DataColumn:
    name = series.name
    if series.dtype.kind in "biuf":
        return DataColumn("numbers", series.to_numpy(float, na_value=np.nan))
    if series.dtype.kind == "M":
        return DataColumn("dates", days(series))
    if series.dtype.kind == "m":
        return DataColumn("numbers", series.dt.total_seconds().to_numpy())
    distinct = _Distinct(series, options)
    cells, raw = distinct.cells, distinct.raw
    if not distinct.present:
        return DataColumn("numbers", distinct.spread([], []))
    if not isinstance(series.dtype, pd.CategoricalDtype):
        if hits := distinct.of_kind("numbers", *spelling.NUMBER.values()):
            typed = [i for i in hits if not isinstance(raw[i], Real)]
            parsed = dict(zip(typed, _numbers(name, [cells[i] for i in typed], file_mark), strict=True))
            return DataColumn("numbers", distinct.spread(hits, [parsed.get(i, raw[i]) for i in hits]))
        if hits := distinct.of_kind("dates", spelling.DATE):
            return DataColumn(
                "dates", distinct.spread(hits, _dates(name, [cells[i] for i in hits], options.dates))
            )
    # UCI's test files end each label with a full stop.
    words = np.array([cells[i].removesuffix(".") for i in distinct.present], dtype=object)
    codes, levels = pd.factorize(words, sort=True)
    return DataColumn(
        "categories", distinct.spread(distinct.present, codes), len(levels), len(words) - len(levels)
    )
