"""CSV and its kin. CleverCSV finds the separator and pandas parses."""

import csv
import io
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from clevercsv import Detector

from fptc_tui.data.layout import HEAD_ROWS, find_layout
from fptc_tui.data.mending import MOST_TITLE_LINES, is_title, repeats_header
from fptc_tui.data.options import ReadOptions
from fptc_tui.data.spelling import MISSING, is_number_or_date, tidy
from fptc_tui.data.stream import OnProgress, check_size, estimated_progress, is_packed, open_text
from fptc_tui.data.table import DataTable
from fptc_tui.errors import InputError
from fptc_tui.text import counted

_SEPARATORS = [",", ";", "\t", "|", " "]
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_HEAD_CHARACTERS = 300_000
_LONGEST_LINE = 50_000_000
_PARALLEL_BYTES = 50_000_000
_TIMED_CHARACTERS = 2_000_000


def head_lines(path: Path, options: ReadOptions) -> list[str]:
    lines: list[str] = []
    length, skipped = 0, options.skip_rows or 0
    with open_text(path, options.encoding) as text:
        while line := text.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                raise InputError(f"it is too large: line {len(lines) + 1} has over 50 million characters.")
            lines.append(line)
            length += len(line)
            if len(lines) >= skipped + (8 if length > _HEAD_CHARACTERS else HEAD_ROWS):
                break
    return lines


def _mixes_spaces_and_tabs(lines: list[str]) -> bool:
    """Say whether spaces part columns too: all rows then have one width, and tabs alone join numbers."""

    def joins_values(cell: str) -> bool:
        words = cell.split()
        return not is_number_or_date(tidy(cell)) and sum(map(is_number_or_date, words)) > max(
            len(words) / 2, 1
        )

    body = [line for line in lines if line.strip()]
    body = body[len(body) // 3 :]  # below any titles
    is_even = len({len(row) for _, row in _rows(body, " ")}) == 1
    by_tabs = [row for _, row in _rows(body, "\t")]
    is_ragged = len(set(map(len, by_tabs))) > 1
    return is_even and (is_ragged or 2 * sum(any(map(joins_values, row)) for row in by_tabs) > len(by_tabs))


def _separator(lines: list[str], given: str | None) -> str:
    if given is not None:
        separator = _SEPARATOR_NAMES.get(given.lower(), given)
        if len(separator) != 1 or separator in '"\r\n':
            raise InputError(f"--separator takes one character, or tab or space, not {given!r}.")
        return separator
    filled = [line.strip(" \n")[:600] for line in lines if line.strip(" \n\t,;|")]
    # The last lines, since prose above the table would speak for the space.
    for count in (min(20, max(4, len(filled) // 2)), 2):
        dialect = Detector().detect("\n".join(filled[-count:]), delimiters=_SEPARATORS)
        if dialect and dialect.delimiter and dialect.delimiter != " ":
            return " " if dialect.delimiter == "\t" and _mixes_spaces_and_tabs(lines) else dialect.delimiter
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Give each row, with the number of its last line."""
    lines = (line.strip().replace("\t", " ") + "\n" for line in lines) if separator == " " else lines
    csv.field_size_limit(_LONGEST_LINE)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader)


def _refuse_ragged(path: Path, options: ReadOptions, separator: str, skip: int, names: list[str]) -> None:
    """Refuse a file whose rows differ in length."""
    # Short lines may be titles, if the header comes again below them.
    odd: list[tuple[int, int]] = []
    with open_text(path, options.encoding) as text:
        for line, row in _rows(islice(text, skip, None), separator):
            filled = sum(bool(cell.strip()) for cell in row)
            if filled and len(row) != len(names):
                odd.append((skip + line, len(row)))
            if odd and filled:
                if len(row) == len(names) and repeats_header(row, names):
                    odd.clear()
                elif len(odd) > MOST_TITLE_LINES or len(row) > len(names) or not is_title(filled, len(names)):
                    break
    if odd:
        raise InputError(
            f"its rows are ragged: line {odd[0][0]} has {counted(odd[0][1], 'cell')}, not {len(names):,}. "
            "Mend or remove that line, or give the right --separator."
        )


def _read_by_path(
    path: Path, skip: int, start: str, settings: dict[str, Any], on_progress: OnProgress | None
) -> Any:
    """Read the file with pandas."""
    # pandas tells nothing of its progress here, so that is judged from its pace on the file's `start`.
    began = time.perf_counter()
    with suppress(pd.errors.ParserError, pd.errors.EmptyDataError):  # it may end inside a quoted cell
        pd.read_csv(io.StringIO(start), **settings)
    expected = (time.perf_counter() - began) * path.stat().st_size / len(start)
    with estimated_progress(expected, on_progress):
        return pd.read_csv(path.absolute(), skiprows=skip, compression=None, encoding="utf-8-sig", **settings)


def read_delimited(
    path: Path, lines: list[str], options: ReadOptions, on_progress: OnProgress | None
) -> DataTable:
    skipped = options.skip_rows or 0
    lines = ["\n" if i < skipped else line for i, line in enumerate(lines)]
    separator = _separator(lines, options.separator)
    head = list(_rows(lines, separator))
    layout = find_layout([row for _, row in head], options)
    start = next((i for i in range(layout.start, len(head)) if "".join(head[i][1]).strip()), layout.start)
    skip, width = head[start - 1][0] if start else 0, len(layout.names)
    if not any(line.strip() for line in lines[skip:]):
        raise InputError("it has a header but no rows of data.")
    growth = max(1, 8 * width * len(lines[skip:]) / sum(map(len, lines[skip:])))
    size = path.stat().st_size
    settings: dict[str, Any] = {
        "header": None,
        "skipinitialspace": True,
        "keep_default_na": False,
        "sep": r"\s+" if separator == " " else separator,
        "decimal": "," if layout.decimal == "," else ".",
        "na_values": [*MISSING, *(word.upper() for word in MISSING), "NaN", *options.missing],
    }
    try:
        with open_text(path, options.encoding, growth, on_progress) as text, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # mixed columns are settled later
            for _ in range(skip):
                text.readline()
            # pandas reads on several cores, but only a plain file that it opens itself.
            if skip <= 1 and not (options.encoding or is_packed(path)) and size >= _PARALLEL_BYTES:
                check_size(growth * size)
                frame = _read_by_path(
                    path, skip, "".join(text.readlines(_TIMED_CHARACTERS)), settings, on_progress
                )
            else:
                frame = pd.read_csv(text, **settings)
    except pd.errors.ParserError as error:
        _refuse_ragged(path, options, separator, skip, layout.names)
        raise InputError(
            f"it cannot be parsed ({str(error).strip()}). Look for an unclosed quote."
        ) from error
    # pandas fills a short row with blanks and says nothing.
    if frame.shape[1] != width or frame.iloc[:, -1].hasnans:
        _refuse_ragged(path, options, separator, skip, layout.names)
    frame.columns = layout.names
    return DataTable(frame, layout.names, layout.notes, decimal=layout.decimal, has_header=layout.has_header)
