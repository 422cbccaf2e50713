"""What every format is read into, before its cells are understood."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from fptc_tui.errors import InputError, suggest

LABEL_NAMES = ("target", "class", "label", "y", "labels", "classes")


class _RepeatedName(str):
    """The distinct name that was made for a column whose own name an earlier one has."""

    written: str


def column_names(cells: Iterable[object]) -> list[str]:
    """Return distinct names. A nameless column is called by its position."""
    names, seen = [], Counter[str]()
    for position, cell in enumerate(cells, 1):
        name = str(cell).strip()
        if not name or name.startswith("Unnamed: "):
            name = f"column {position}"
        written = name
        while seen[name]:
            seen[name] += 1
            name = _RepeatedName(f"{name} ({seen[name]})")
            name.written = written
        seen[name] += 1
        names.append(name)
    return names


@dataclass
class DataTable:
    """A file's columns, as they were read.

    `names` is every column in the file's order. Each is in `frame`, or in `sparse` by `sparse_names`.
    """

    frame: Any
    names: list[str]
    notes: list[str] = field(default_factory=list)
    sparse: Any = None
    sparse_names: list[str] = field(default_factory=list)
    label: str | None = None  # when the format itself says which column it is
    label_set: list[str] = field(default_factory=list)  # the labels of a multi-label file
    decimal: str | None = None
    has_header: bool = True
    vectorising: dict[str, float] = field(default_factory=dict)  # the seconds of each column of text
    text_notes: list[str] = field(default_factory=list)  # those of the notes that are about that

    def __post_init__(self) -> None:
        self._positions: dict[str, list[int]] = {}  # of the columns that share a name
        for position, name in enumerate(self.names, 1):
            if isinstance(name, _RepeatedName):
                self._positions.setdefault(name.written, [self.names.index(name.written) + 1]).append(
                    position
                )
        self.names = list(map(str, self.names))

    def refuse_shared_name(self, label: str) -> None:
        if positions := self._positions.get(label):
            choices = " or ".join(f"--target {position}" for position in positions[:3])
            raise InputError(
                f"{len(positions)} columns are named {label!r}. "
                f"Say which is the label by its position: {choices}."
            )

    def is_nameless(self, name: str) -> bool:
        return name.startswith("column ") and name == f"column {self.names.index(name) + 1}"

    def find(self, wanted: str, option: str) -> str:
        """Find a column by name in any letter case, or by position: 1 is the first and -1 the last."""
        wanted = wanted.strip()
        if wanted in self.names:
            return wanted
        alike = [name for name in self.names if name.casefold() == wanted.casefold()]
        if len(alike) == 1:
            return alike[0]
        if wanted.removeprefix("-").isdecimal() and len(wanted) < 12:
            position = int(wanted)
            if abs(position) > len(self.names):
                raise InputError(f"{option} {wanted} is past the file's {len(self.names):,} columns.")
            return self.names[position - 1 if position > 0 else position]
        raise InputError(f"it has no column {wanted!r} for {option}. {suggest(wanted, self.names)}")

    def pop(self, name: str) -> Any:
        """Remove a column, and return it as a Series."""
        if name not in self.frame:
            position = self.sparse_names.index(name)
            self.frame[name] = self.sparse[:, [position]].toarray().ravel()
            self.sparse = self.sparse[:, [i for i in range(self.sparse.shape[1]) if i != position]]
            del self.sparse_names[position]
        return self.frame.pop(name)

    def keep_rows(self, mask: Any) -> None:
        self.frame = self.frame[mask]
        if self.sparse is not None:
            self.sparse = self.sparse[mask]
