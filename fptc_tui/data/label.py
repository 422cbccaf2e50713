"""Which column is the label, and whether it holds classes or quantities."""

import re
from typing import Any

import numpy as np

from fptc_tui.data.cells import DataColumn
from fptc_tui.data.free_text import is_free_text
from fptc_tui.data.options import ReadOptions, Task
from fptc_tui.data.table import LABEL_NAMES, DataTable
from fptc_tui.errors import InputError

_LABEL_LIKE = re.compile(r"(?:target|class|label)(?:[ _.:-]\w+|\d+)|\w+[ _.-](?:target|class|label)", re.I)
_FEW_CLASSES = 25


def _several(names: list[str]) -> str:
    return ", ".join(map(repr, names[:3])) + (", …" if len(names) > 3 else "")


def choose_label(table: DataTable, options: ReadOptions, dropped: list[str]) -> tuple[str, str]:
    """Return the column, and why it was taken."""
    if options.target is not None:
        found = table.find(options.target, "--target")
        if found.casefold() == options.target.strip().casefold():  # and not by its position
            table.refuse_shared_name(found)
        return found, "as asked"
    if table.label:
        return table.label, "the source's own"
    if len(table.label_set) > 1:
        raise InputError(
            f"it is a multi-label file, with {len(table.label_set)} labels ({_several(table.label_set)}). "
            "Choose one with --target."
        )
    names = [name for name in table.names if name not in dropped]
    if not names:
        raise InputError("it has no columns left.")
    by_lower = {name.casefold(): name for name in reversed(names)}
    if "x" in by_lower and names[-1].casefold() != "y":
        by_lower.pop("y", None)  # a coordinate
    if named := next((by_lower[word] for word in LABEL_NAMES if word in by_lower), None):
        if f"{named} (2)" not in dropped:
            table.refuse_shared_name(named)
        return named, "by its name"
    alike = [name for name in names if _LABEL_LIKE.fullmatch(name)]
    if len(alike) > 1:
        raise InputError(
            f"several columns are named like a label ({_several(alike)}), as in a multi-label file. "
            "Choose one with --target, and leave out the others with --drop."
        )
    if alike:
        return alike[0], "by its name"
    texts = {table.find(name, "--text") for name in options.text}
    others = (
        n for n in reversed(names) if not (n in texts or (n in table.frame and is_free_text(table.frame[n])))
    )
    last = next(others, names[-1])
    return last, "the last column" + (" that is not free text" if last != names[-1] else "")


def _looks_like_classes(levels: Any, counts: Any) -> bool:
    if len(levels) <= 2:
        return True
    if (levels % 1).any() or (len(levels) > 5 and 2 * len(levels) > counts.sum()):
        return False
    return len(levels) <= _FEW_CLASSES or (len(levels) <= 1000 and counts.min() >= 5)


def encode_label(
    name: str, column: DataColumn, asked: Task | None, needed: Task | None
) -> tuple[Any, Task, int]:
    """Return the values, the task and the number of classes. `asked` is --task, and `needed` the model's."""
    if np.isinf(column.values).any():
        raise InputError(f"the label {name!r} holds infinite values. Mend or remove those rows.")
    if asked and needed and asked != needed:
        raise InputError(f"--task {asked} does not suit this model, which does {needed}.")
    levels, codes, counts = np.unique(column.values, return_inverse=True, return_counts=True)
    words = column.kind == "categories"
    classes = words or (column.kind == "numbers" and _looks_like_classes(levels, counts))
    if (asked or needed) == "regression" or not (classes or asked or needed):
        if words:
            raise InputError(f"the label {name!r} holds words, and regression needs numbers. See --target.")
        return column.values, "regression", 0
    if len(levels) < 2:
        raise InputError(f"the label {name!r} has one class only. Choose another column with --target.")
    if not classes and (not asked or ((levels % 1).any() and len(levels) > _FEW_CLASSES)):
        raise InputError(
            f"the label {name!r} is continuous ({len(levels):,} distinct numbers), and a classifier needs "
            "classes. Use a regressor, choose another --target, "
            "or say --task classification if they are classes."
        )
    if not asked and len(levels) > max(_FEW_CLASSES, len(codes) / 2):
        raise InputError(
            f"the label {name!r} differs in nearly every row, like an id. Choose one with --target."
        )
    return codes, "classification", len(levels)
