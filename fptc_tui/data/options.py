"""How to read a dataset. Importing this costs nothing, so the app and the runner can."""

import os
from pathlib import Path
from typing import Literal
from urllib.parse import unquote_to_bytes

from msgspec import Struct

from fptc_tui.errors import InputError, suggest

BUNDLED_CLASSIFICATION = ("iris", "wine", "breast_cancer", "digits")
BUNDLED = (*BUNDLED_CLASSIFICATION, "diabetes", "linnerud")
Task = Literal["classification", "regression"]
CODE_SUFFIXES = (".py", ".ipynb", ".sh")
_NOT_DATA = {".md", ".names", ".json", *CODE_SUFFIXES, ".pdf", ".png", ".html", ".log", ".yaml", ".toml"}


class ReadOptions(Struct, frozen=True, omit_defaults=True):
    target: str | None = None
    task: Task | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    scale: bool = True
    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    missing: tuple[str, ...] = ()
    sheet: str | None = None
    text: tuple[str, ...] = ()
    find_text: bool = True


def is_file(source: str) -> bool:
    return not source.lower().startswith(("sklearn:", "openml:"))


def source_of(path: Path) -> str:
    """Name a file as a source."""
    # A name that is not UTF-8, or not printable, goes into JSON and onto the screen as a URL.
    return str(path) if str(path).isprintable() else path.as_uri()


def path_of(source: str) -> Path:
    if source.startswith("file:///"):
        return Path(os.fsdecode(unquote_to_bytes(source.removeprefix("file://"))))
    return Path(source)


def expand(source: str) -> list[str]:
    """Return the datasets that one DATA argument names, files as absolute paths."""
    if not is_file(source):
        scheme, _, name = source.partition(":")
        if scheme.lower() == "openml":
            return [f"openml:{name.strip()}"]
        name = name.strip().lower().replace("-", "_")
        if name not in BUNDLED:
            raise InputError(f"scikit-learn bundles no dataset {name!r}. {suggest(name, BUNDLED)}")
        return [f"sklearn:{name}"]
    path = path_of(source).expanduser().absolute()
    try:
        if not path.exists():
            raise InputError(f"{source}: no such file or folder. Check the path.")
        if not path.is_dir():
            return [source_of(path)]
        files = [
            source_of(file)
            for file in sorted(path.iterdir())
            if file.is_file()
            and not file.name.lower().startswith((".", "~$", "readme", "license", "licence"))
            and file.suffix.lower() not in _NOT_DATA
        ]
    except OSError as error:
        raise InputError(f"{source}: cannot be read ({error.strerror}).") from error
    if not files:
        raise InputError(f"{source}: the folder holds no data files.")
    return files
