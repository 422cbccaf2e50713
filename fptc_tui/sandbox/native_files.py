"""Points the usual native readers and writers at the emulated overlay, where no supervisor can do that."""

import functools
import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

import wrapt

Locate = Callable[[Any, int], str]  # gives the path to open with these flags in place of that one
_READ, _WRITE = os.O_RDONLY, os.O_WRONLY | os.O_CREAT | os.O_TRUNC
_FORMATS = "parquet", "csv", "ipc", "ndjson"
# By module: a function, the position and the name of its path (without `self`), and how it opens that.
_FUNCTIONS = {
    "lightgbm": [
        ("Booster.save_model", 0, "filename", _WRITE),
        ("Booster.__init__", 2, "model_file", _READ),
        ("train", 6, "init_model", _READ),
        ("Dataset.save_binary", 0, "filename", _WRITE),
        ("Dataset.__init__", 0, "data", _READ),
    ],
    "xgboost": [
        ("Booster.save_model", 0, "fname", _WRITE),
        ("Booster.load_model", 0, "fname", _READ),
        ("DMatrix.save_binary", 0, "fname", _WRITE),
    ],
    "catboost": [("CatBoost.save_model", 0, "fname", _WRITE), ("CatBoost.load_model", 0, "fname", _READ)],
    "torch": [("save", 1, "f", _WRITE)],
    "pyarrow.parquet": [("ParquetWriter.__init__", 0, "where", _WRITE), ("read_table", 0, "source", _READ)],
    "pyarrow.feather": [("write_feather", 1, "dest", _WRITE), ("read_table", 0, "source", _READ)],
    "pandas": [("DataFrame.to_parquet", 0, "path", _WRITE), ("read_parquet", 0, "path", _READ)],
    "polars": [
        *((f"DataFrame.write_{form}", 0, "file", _WRITE) for form in _FORMATS),
        *((f"LazyFrame.sink_{form}", 0, "path", _WRITE) for form in _FORMATS),
        *((f"{verb}_{form}", 0, "source", _READ) for form in _FORMATS for verb in ("read", "scan")),
    ],
}


def _redirecting(locate: Locate, position: int, name: str, flags: int) -> Callable[..., Any]:
    def moved(path: Any) -> Any:
        local = isinstance(path, str | os.PathLike) and "://" not in str(path)
        return locate(os.path.expanduser(path), flags) if local else path

    def call(original: Any, _: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        arguments = tuple(moved(value) if i == position else value for i, value in enumerate(arguments))
        return original(
            *arguments, **{key: moved(value) if key == name else value for key, value in keywords.items()}
        )

    return call


def _redirect_module(locate: Locate, module: Any) -> None:
    for function, *path in _FUNCTIONS[module.__name__]:
        with suppress(AttributeError):  # not in this version
            wrapt.wrap_function_wrapper(module, function, _redirecting(locate, *path))  # type: ignore[arg-type]


def _redirect_sqlite(locate: Locate, sqlite: Any) -> None:
    original = sqlite.connect

    @functools.wraps(original)
    def connect(database: Any, *arguments: Any, **keywords: Any) -> Any:
        path, options = os.fsdecode(database), ""
        if uri := re.fullmatch(r"file:(?://[^/]*)?([^?]*)(\?.*)?", path):
            path, options = unquote(uri[1]), uri[2] or ""
        if path in ("", ":memory:") or "mode=memory" in options:
            return original(database, *arguments, **keywords)
        try:
            path = locate(path, os.O_RDWR | os.O_CREAT)
        except PermissionError:  # too large to copy, and so more likely an input
            options = "?mode=ro"
        return original(f"file:{quote(path)}{options}", *arguments, **keywords | {"uri": True})

    sqlite.connect = sqlite.dbapi2.connect = connect


def redirect(locate: Locate) -> None:
    for name in _FUNCTIONS:
        wrapt.register_post_import_hook(functools.partial(_redirect_module, locate), name)
    wrapt.register_post_import_hook(functools.partial(_redirect_sqlite, locate), "sqlite3")
