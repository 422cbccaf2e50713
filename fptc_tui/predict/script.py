"""A Python script with its arguments, as something to call."""

import os
import runpy
import sys
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from fptc_store import digest
from fptc_tui.errors import InputError
from fptc_tui.imports import own_imports

_LARGEST_BYTES = 5_000_000
_OTHER_KINDS = {
    ".ipynb": "Export it with `jupyter nbconvert --to script`.",
    ".sh": "Name the one that it runs.",
}


def put_on_path(script: str, kept: Collection[str] = ()) -> None:
    """Have the script's own modules win over ours, but for those `kept`, as they would under `python`."""
    own_imports.separate(sys.path)
    if not os.environ.get("PYTHONSAFEPATH"):
        sys.path.insert(0, str(Path(script).resolve().parent))
    own_imports.make_way(kept)


@dataclass(frozen=True)
class Script:
    path: str
    arguments: tuple[str, ...]

    @classmethod
    def checked(cls, name: str, arguments: tuple[str, ...]) -> "Script":
        path = Path(name).expanduser()
        if remedy := _OTHER_KINDS.get(path.suffix.lower()):
            raise InputError(f"{name} is no Python script. {remedy}")
        try:
            if not path.is_file():
                raise InputError(f"There is no script {name!r}.")
            if path.stat().st_size > _LARGEST_BYTES:
                raise InputError(f"{name} is too large for a script: the limit is {_LARGEST_BYTES:,} bytes.")
            with warnings.catch_warnings(action="ignore"):
                compile(path.read_bytes(), name, "exec", dont_inherit=True)
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"{name} cannot be read: {error.strerror}.") from error
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise InputError(f"{name} is not valid Python: {error}.") from error
        return cls(str(path.absolute()), arguments)

    @property
    def subject(self) -> str:
        """The same for an answer about it and for a run of it."""
        return digest([os.fsencode(word) for word in (str(Path(self.path).resolve()), *self.arguments)])

    def folders(self) -> tuple[str, ...]:
        """List its own folder, and those that its arguments name or name a file in."""
        named = (os.path.abspath(word.rpartition("=")[2]) for word in (self.path, *self.arguments))  # noqa: PTH100
        return tuple(each if os.path.isdir(each) else os.path.dirname(each) for each in named)  # noqa: PTH112, PTH120

    def __call__(self) -> None:
        sys.argv[:] = [self.path, *self.arguments]
        put_on_path(self.path)
        runpy.run_path(self.path, run_name="__main__")
