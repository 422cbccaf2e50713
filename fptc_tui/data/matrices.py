"""Sources that are already numbers or typed columns: Parquet, svmlight, npz, scikit-learn and OpenML."""

import glob
import json
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import datasets

from fptc_tui.data.stream import OnProgress, check_archive, check_size, open_bytes
from fptc_tui.data.table import DataTable, column_names
from fptc_tui.errors import InputError

_SVMLIGHT_LINE = re.compile(r"[-+\d.eE,]+(?:\s+qid:\d+)?(?:\s+\d+:[-+\d.eE]+)+\s*")
_BYTES_PER_NAME = 200


def _table(X: Any, y: Any) -> DataTable:
    """Make a table of two matrices. Without `y`, the label is among the columns of X."""
    if X.ndim != 2:
        raise InputError(f"its matrix has {X.ndim} dimensions, not 2.")
    check_size(_BYTES_PER_NAME * X.shape[1])
    if sparse.issparse(X):
        names = column_names([""] * X.shape[1])
        table = DataTable(pd.DataFrame(index=range(X.shape[0])), names, [], sparse.csr_matrix(X), list(names))
    else:
        frame = pd.DataFrame(X, copy=False)
        frame.columns = column_names(X.columns if isinstance(X, pd.DataFrame) else [""] * X.shape[1])
        table = DataTable(frame, list(frame.columns))
    if y is not None:
        labels = pd.DataFrame(y)
        if len(labels) != X.shape[0]:
            raise InputError(f"it has {X.shape[0]:,} rows but {len(labels):,} labels.")
        given = [name if isinstance(name, str) else "target" for name in labels.columns]
        table.names = column_names([*table.names, *given])
        added = table.names[X.shape[1] :]
        table.frame = pd.concat([table.frame, labels.set_axis(added, axis=1)], axis=1)
        table.label, table.label_set = (added[0], []) if len(added) == 1 else (None, added)
    return table


def read_parquet(path: Path) -> DataTable:
    """Read it by DuckDB, which suits any numpy."""
    # pyarrow 26 and later install beside numpy 1, and fail to import.
    import duckdb

    file = [glob.escape(str(path.absolute()))]
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""}) as database:
            database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            sizes = "SELECT sum(num_values), sum(total_uncompressed_size) FROM parquet_metadata(?)"
            cells, unpacked = database.execute(sizes, file).fetchall()[0]
            check_size(max(8 * (cells or 0), unpacked or 0))
            notes = "SELECT decode(value) FROM parquet_kv_metadata(?) WHERE key = 'pandas'"
            by_pandas = [json.loads(text) for (text,) in database.execute(notes, file).fetchall()]
            frame = database.execute("FROM read_parquet(?, hive_partitioning = false)", file).df()
    except duckdb.Error as error:
        raise ValueError(error) from error
    for about in by_pandas:
        index = [name for name in about["index_columns"] if isinstance(name, str)]
        categories = [column["name"] for column in about["columns"] if column["pandas_type"] == "categorical"]
        text = [name for name in categories if name in frame and frame[name].dtype.kind == "O"]
        frame = frame.astype(dict.fromkeys(text, "category")).drop(columns=index, errors="ignore")
    # Whole numbers with gaps come in pandas' nullable types, which many estimators refuse.
    gapped = {name: float for name, dtype in frame.dtypes.items() if hasattr(dtype, "numpy_dtype")}
    return _table(frame.astype(gapped) if gapped else frame, None)


def is_svmlight(lines: list[str]) -> bool:
    rows = [row for line in lines[:20] if (row := line.partition("#")[0].strip())]
    matching = sum(bool(_SVMLIGHT_LINE.fullmatch(" ".join(row.split()[:20]))) for row in rows)
    return 2 * matching > len(rows)


def read_svmlight(path: Path, lines: list[str], on_progress: OnProgress | None) -> DataTable:
    if any(re.match(r"\d+,\d+", line) for line in lines):
        raise InputError("it is a multi-label file: its rows carry several labels each. Save it with one.")
    with open_bytes(path, 2, on_progress) as stream:
        return _table(*datasets.load_svmlight_file(stream))


def read_npz(path: Path) -> DataTable:
    check_archive(path, growth=1)
    with np.load(path, allow_pickle=False) as archive:
        keys = {key.lower(): key for key in archive.files}

        def first(*names: str) -> Any:
            try:
                return next((archive[keys[name]] for name in names if name in keys), None)
            except ValueError as error:
                raise InputError(
                    "it holds pickled Python objects, which are never loaded. Save plain arrays."
                ) from error

        X = sparse.load_npz(path) if "format" in keys else first("x", "data", "features", "arr_0")
        if X is None:
            raise InputError(f"it has no array named X, only {', '.join(archive.files) or 'none'}.")
        check_size(8 * X.size)
        return _table(X, first("y", "target", "label", "labels", "arr_1"))


def read_bundled(name: str) -> DataTable:
    return _table(*getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True))


def read_openml(name: str) -> DataTable:
    which = {"data_id": int(name)} if name.isdecimal() else {"name": name}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            found = datasets.fetch_openml(**which, n_retries=1)
    except OSError as error:
        raise InputError(
            f"OpenML cannot be reached ({error}). If this machine is offline, "
            "download the dataset elsewhere and give its file."
        ) from error
    return _table(found.data, found.target)
