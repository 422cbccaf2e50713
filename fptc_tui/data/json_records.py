"""JSON lines, and a JSON array of records."""

import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from fptc_tui.data.options import ReadOptions
from fptc_tui.data.stream import OnProgress, open_text
from fptc_tui.data.table import DataTable, column_names
from fptc_tui.errors import InputError

SUFFIXES = ".json", ".jsonl", ".ndjson"
_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_GROWTH = 12  # the parser makes a Python object of every value
_WANTED = "Give one record on each line, or an array of records, as pandas writes with orient='records'."


def starts_like_records(lines: list[str]) -> bool:
    return bool(_START.match("".join(line[:200] for line in lines[:8])))


def _values(text: str) -> list[Any]:
    """Parse one JSON value after another. Python's own parser takes the NaN that Python writes."""
    decoder, space, values, place = json.JSONDecoder(), re.compile(r"\s*"), [], 0
    try:
        while (place := space.match(text, place).end()) < len(text):  # type: ignore[union-attr]
            value, place = decoder.raw_decode(text, place)
            values.append(value)
    except json.JSONDecodeError as error:
        raise InputError(f"it is not valid JSON at line {error.lineno:,} ({error.msg}). {_WANTED}") from error
    except RecursionError as error:
        raise InputError("its JSON is nested too deeply.") from error
    return values


def read_records(path: Path, options: ReadOptions, on_progress: OnProgress | None) -> DataTable:
    with open_text(path, options.encoding, _GROWTH, on_progress) as file:
        for _ in range(options.skip_rows or 0):
            file.readline()
        values = _values(file.read())
    records = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    if len(records) < 2 or not all(isinstance(record, dict) for record in records):
        raise InputError(f"its JSON is not a list of two or more records. {_WANTED}")
    frame = pd.json_normalize([record for record in records if record])
    lists = [name for name, cells in frame.items() if cells.dtype == object and list in map(type, cells)]
    frame = frame.drop(columns=lists)
    if frame.empty:
        raise InputError("its records hold no plain values, only lists.")
    frame.columns = names = column_names(frame.columns)
    if options.target in lists:
        raise InputError(f"the label {options.target!r} holds lists, and a label is one value for each row.")
    return DataTable(
        frame, names, [f"Dropped {name!r}, which holds lists." for name in lists], decimal=options.decimal
    )
