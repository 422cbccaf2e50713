"""ARFF, dense and sparse, through liac-arff."""

import re
from pathlib import Path
from typing import Any

import arff
import numpy as np
import pandas as pd
from scipy import sparse

from fptc_tui.data.options import ReadOptions
from fptc_tui.data.stream import OnProgress, open_text
from fptc_tui.data.table import LABEL_NAMES, DataTable, column_names
from fptc_tui.errors import InputError

_ATTRIBUTE = r"""^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)"""
_DATE_TYPE = re.compile(_ATTRIBUTE + r"date\b.*$", re.I | re.M)
_INTEGER_TYPE = re.compile(_ATTRIBUTE + r"integer\b.*$", re.I | re.M)
_SPARSE_DATA = re.compile(r"^@data\s*\n(?:\s*%.*\n)*\s*\{", re.I | re.M)
_GROWTH = 20  # the parser makes a Python object of every value


def _label_set(relation: str, names: list[str], kinds: list[Any]) -> list[str]:
    """List the labels of a multi-label file."""
    # MEKA counts the labels in the relation's name; Mulan puts them last, as {0,1} attributes.
    if counted := re.search(r"-C\s+(-?\d+)", relation):
        count = int(counted[1])
        return names[:count] if count > 0 else names[count:]
    count = next((i for i, kind in enumerate(reversed(kinds)) if kind != ["0", "1"]), 0)
    return names[-count:] if count > 2 and not any(name.lower() in LABEL_NAMES for name in names) else []


def _sparse_table(entries: Any, names: list[str], kinds: list[Any]) -> DataTable:
    values, rows, columns = entries
    if "STRING" in kinds:
        raise InputError("it is a sparse ARFF file with string attributes, which are not supported.")
    shape = max(rows, default=-1) + 1, len(names)
    matrix = sparse.csc_matrix((np.array(values, dtype=float), (rows, columns)), shape=shape)
    frame = pd.DataFrame(index=range(shape[0]))
    for i, kind in enumerate(kinds):
        if isinstance(kind, list) and len(kind) > 2:
            codes = np.nan_to_num(matrix[:, i].toarray().ravel(), nan=-1).astype(int)
            frame[names[i]] = pd.Categorical.from_codes(codes, kind)
    plain = [i for i, name in enumerate(names) if name not in frame]
    return DataTable(frame, names, sparse=matrix[:, plain].tocsr(), sparse_names=[names[i] for i in plain])


def read_arff(path: Path, options: ReadOptions, on_progress: OnProgress | None) -> DataTable:
    with open_text(path, options.encoding, _GROWTH, on_progress) as file:
        text = _DATE_TYPE.sub(r"\1string", file.read())  # liac-arff has no date type
    text = _INTEGER_TYPE.sub(r"\1numeric", text)  # as Weka reads it; liac-arff would cut off fractions
    is_sparse = bool(_SPARSE_DATA.search(text))
    try:
        content = arff.loads(
            text, encode_nominal=is_sparse, return_type=arff.COO if is_sparse else arff.DENSE
        )
    except arff.ArffException as error:
        raise InputError(f"it is not valid ARFF: {str(error)[:200]}") from error
    names = column_names(name for name, _ in content["attributes"])
    kinds = [kind for _, kind in content["attributes"]]
    if is_sparse:
        table = _sparse_table(content["data"], names, kinds)
    else:
        types = {
            name: "category" if isinstance(kind, list) else float
            for name, kind in zip(names, kinds, strict=True)
            if kind != "STRING"
        }
        table = DataTable(pd.DataFrame(content["data"], columns=names).astype(types), names)
    table.label_set = _label_set(content["relation"], names, kinds)
    return table
