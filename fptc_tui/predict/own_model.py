"""The user's own model, named as `package.module:name`."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from fptc_tui.errors import InputError, suggest
from fptc_tui.measure.process import cause_of
from fptc_tui.predict.core.estimators import is_estimator


@contextmanager
def _running(what: str) -> Iterator[None]:
    """Run the user's code so that it stays out of our JSON and arguments, and leaves no bytecode."""
    before = sys.dont_write_bytecode, sys.argv
    sys.dont_write_bytecode, sys.argv = True, sys.argv[:1]
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        raise InputError(f"{what} failed: {cause_of(error)}") from error
    finally:
        sys.dont_write_bytecode, sys.argv = before


def own_model(reference: str) -> Any:
    """Import an estimator, or what a function or class of that name returns.

    `dir/models.py:name` works too.
    """
    path, _, name = (part.strip() for part in reference.rpartition(":"))
    folder = Path.cwd()
    if path.endswith(".py"):
        folder, path = (folder / path).parent, Path(path).stem
    if not all(word.isidentifier() for word in name.split(".")) or not path:
        raise InputError(f"{reference!r} is not MODULE:NAME. Write it like mymodels:pipeline.")
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    with _running(f"Importing {path!r} from {folder}"):
        found = importlib.import_module(path)
    for word in name.split("."):
        if not hasattr(found, word):
            public = [key for key in dir(found) if not key.startswith("_")]
            raise InputError(
                f"{path!r} has no {name!r}. {suggest(word, public) if public else 'It is empty.'}"
            )
        found = getattr(found, word)
    if callable(found) and not is_estimator(found):
        with _running(f"Calling {name}()"):
            found = found()
    if not is_estimator(found):
        raise InputError(
            f"{reference} gives a {type(found).__name__}, which is no estimator. "
            "Name one that has fit and get_params, or a function that returns one."
        )
    return found
