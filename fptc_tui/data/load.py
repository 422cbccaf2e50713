"""The one reader behind `evaluate`, `predict`, `plan`, `inspect` and the app."""

import hashlib
import lzma
import re
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError
from scipy import sparse

from fptc_store import Dataset
from fptc_tui.data import json_records, matrices
from fptc_tui.data.arff_file import read_arff
from fptc_tui.data.cells import understand
from fptc_tui.data.delimited import head_lines, read_delimited
from fptc_tui.data.features import as_read, build_matrix, standardise
from fptc_tui.data.label import choose_label, encode_label
from fptc_tui.data.mending import drop_seams, rejoin_spills
from fptc_tui.data.options import CODE_SUFFIXES, ReadOptions, Task, is_file, path_of
from fptc_tui.data.shape import shape_of
from fptc_tui.data.stream import OnProgress, inner_path, is_packed
from fptc_tui.data.table import DataTable
from fptc_tui.data.workbook import read_workbook
from fptc_tui.errors import InputError
from fptc_tui.text import counted, plain

_PICKLES = (".pkl", ".pickle", ".joblib", ".pt")
_BINARY = (".parquet", ".pq", ".npz", ".xlsx", ".xlsm")
_DAMAGE = (ValueError, EOFError, KeyError, OverflowError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_TOTAL = re.compile(r"\s*(?:grand )?(?:totals?|sum):?\s*", re.I)


@dataclass(frozen=True)
class Loaded:
    source: str
    X: Any
    y: Any
    columns: int
    target: str
    task: Task
    classes: int
    notes: list[str]  # the first says which label was taken
    vectorising: dict[str, float]  # the seconds of each column of text
    text_notes: list[str]  # those of the notes that are about that

    @property
    def name(self) -> str:
        return plain(inner_path(path_of(self.source)).stem if is_file(self.source) else self.source)

    def record(self) -> Dataset:
        """Describe it by what the model will see, so that a renamed or re-saved file is the same dataset."""
        X, content = self.X, hashlib.sha256(repr(self.X.shape).encode())
        for array in (*((X.data, X.indices, X.indptr) if sparse.issparse(X) else (X,)), self.y):
            content.update(np.ascontiguousarray(array).data)
        shape = shape_of(X, self.classes)
        sizes = shape.rows, shape.features, self.classes, shape.density, shape.sparse, shape.variety
        return Dataset(content.hexdigest()[:16], self.name, plain(self.source), *sizes)


def _read_file(path: Path, options: ReadOptions, on_progress: OnProgress | None) -> DataTable:
    suffix = inner_path(path).suffix.lower()
    if not path.is_file():
        raise InputError("it is no regular file." if path.exists() else "no such file. Check the path.")
    if path.stat().st_size == 0:
        raise InputError("it is empty.")
    if suffix in _PICKLES:
        raise InputError("a pickle can run code, so it is never loaded. Save the data as Parquet or CSV.")
    if suffix in CODE_SUFFIXES:
        raise InputError("it is code, not data. To price a script, use `predict --script`.")
    if suffix in (".xls", ".ods", ".npy"):
        raise InputError(f"{suffix} files are not read. Save it as .xlsx, .npz or CSV.")
    if suffix == ".zip" or (suffix in _BINARY and is_packed(path)):
        raise InputError("it is an archive. Unpack it first.")
    if suffix in (".parquet", ".pq"):
        return matrices.read_parquet(path)
    if suffix == ".npz":
        return matrices.read_npz(path)
    if suffix in (".xlsx", ".xlsm"):
        return read_workbook(path, options)
    if suffix == ".arff":
        return read_arff(path, options, on_progress)
    lines = [] if suffix in json_records.SUFFIXES else head_lines(path, options)
    if suffix in json_records.SUFFIXES or (not options.separator and json_records.starts_like_records(lines)):
        return json_records.read_records(path, options, on_progress)
    if matrices.is_svmlight(lines):
        return matrices.read_svmlight(path, lines, on_progress)
    return read_delimited(path, lines, options, on_progress)


def _read(source: str, options: ReadOptions, on_progress: OnProgress | None) -> DataTable:
    scheme, _, name = source.partition(":")
    try:
        if is_file(source):
            return _read_file(path_of(source), options, on_progress)
        return matrices.read_bundled(name) if scheme == "sklearn" else matrices.read_openml(name)
    except InputError:
        raise
    except (OSError, CalamineError, *_DAMAGE) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())[:200]
        raise InputError(f"it cannot be read ({cause}). Check that it is whole and rightly named.") from error


def _drop_filler(table: DataTable) -> None:
    """Drop nameless empty columns and a last row of totals, which are the spreadsheet's and not data."""
    frame = table.frame
    if table.sparse is not None:
        return
    if len(frame) == 0:
        raise InputError("it has a header but no rows of data.")
    for name in frame.columns[frame.iloc[0].isna()]:
        if table.is_nameless(name) and frame[name].isna().all():
            del frame[name]
    table.names = list(frame.columns)
    first: Any = frame.iloc[:, 0].dropna() if table.names else []
    if len(first) and _TOTAL.fullmatch(str(first.iloc[-1])) and (first == first.iloc[-1]).sum() == 1:
        table.keep_rows(frame.index != first.index[-1])
        table.notes.append("Dropped the last row, which holds totals.")


def _prepare(
    source: str, table: DataTable, options: ReadOptions, needed: Task | None, encode: bool
) -> Loaded:
    drop_seams(table)
    _drop_filler(table)
    rejoin_spills(table)
    dropped = list(dict.fromkeys(table.find(name, "--drop") for name in options.drop))
    target, why = choose_label(table, options, dropped)
    if target in dropped:
        raise InputError(f"the label {target!r} is also named by --drop.")
    table.notes += [f"Dropped {name!r}, as asked." for name in dropped]
    if target in table.label_set and (others := set(table.label_set) - {target, *dropped}):
        dropped += others
        table.notes.append(f"Dropped the {counted(len(others), 'other label')}.")
    for name in dropped:
        table.pop(name)
    label = understand(as_written := table.pop(target), options, table.decimal)
    known = ~np.isnan(label.values)
    if not known.all():
        unlabelled = ~known if table.sparse is not None else table.frame[~known].notna().any(axis=1)
        if count := int(unlabelled.sum()):
            table.notes.append(f"Dropped {counted(count, 'row')} with no label.")
        table.keep_rows(known)
        label = replace(label, values=label.values[known])
    if len(label.values) < 2:
        raise InputError(f"fewer than two rows have a value in the label {target!r}. See --target.")
    if label.merged:
        table.notes.append(f"Merged {counted(label.merged, 'other spelling')} of the label's classes.")
    y, task, classes = encode_label(target, label, options.task, needed)
    if encode or table.sparse is not None:
        X, columns = build_matrix(table, options)
    else:
        X, columns = as_read(table, options), table.frame.shape[1]
    if not encode:
        whole = label.kind == "numbers" and not (label.values % 1).any() and task == "classification"
        values = as_written.to_numpy()[known] if label.kind == "categories" else label.values
        y = pd.Series(values.astype(int) if whole else values, name=target)
    elif options.scale and columns > len(table.vectorising):  # TF-IDF has a scale of its own
        X = standardise(X)
        table.notes.append(
            "Standardised each feature" + (", keeping it sparse." if sparse.issparse(X) else ".")
        )
    notes = [f"The label is {target!r} ({why}).", *table.notes]
    return Loaded(source, X, y, columns, target, task, classes, notes, table.vectorising, table.text_notes)


def load(
    source: str,
    options: ReadOptions | None = None,
    needed: Task | None = None,
    on_progress: OnProgress | None = None,
    encode: bool = True,
) -> Loaded:
    """Read and prepare a source from `options.expand`. `needed` is the task of the model to be fitted.

    Without `encode`, X is a DataFrame and y a Series, with their text and their gaps as the file has them.
    """
    options = options or ReadOptions()
    try:
        return _prepare(source, _read(source, options, on_progress), options, needed, encode)
    except MemoryError as error:
        raise InputError(
            f"{source}: it is too large for the free memory. Give a sample of its rows."
        ) from error
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
