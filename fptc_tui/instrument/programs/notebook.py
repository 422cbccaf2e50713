"""A Jupyter notebook as a program. Its file is only ever read."""

import ast
import os
import warnings
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType
from typing import Any

from fptc_tui.errors import InputError
from fptc_tui.imports import own_imports
from fptc_tui.instrument.hiding import UNSEEN, hidden
from fptc_tui.instrument.programs.cells import CodeCell
from fptc_tui.instrument.script import Hooks, Script
from fptc_tui.measure.process import cause_of

_NO_EXTRA = "A notebook needs nbformat and IPython. Install them with: pip install 'fptc-tui[notebooks]'"


@dataclass(frozen=True)
class Notebook(Script):
    LARGEST_BYTES = 200_000_000  # its outputs may be most of it

    @cached_property
    def _sources(self) -> list[tuple[int, str, bool]]:
        """The code cells that run: the number of each among all cells, its text, and whether it may fail."""
        if not (find_spec("nbformat") and find_spec("IPython")):
            raise InputError(_NO_EXTRA)
        import nbformat

        with self._readable():
            content = Path(self.path).read_bytes()
        try:
            with warnings.catch_warnings(action="ignore"):
                book = nbformat.convert(nbformat.reader.reads(content), 4)
            about = book.metadata.get("kernelspec", {}), book.metadata.get("language_info", {})
            language = str(about[0].get("language") or about[1].get("name") or "python")
            cells = [
                (number, cell.source + "", cell.get("metadata", {}).get("tags", ()))
                for number, cell in enumerate(book.cells, 1)
                if cell.cell_type == "code"
            ]
        except Exception as error:  # nbformat lets through whatever a wrong structure causes
            raise InputError(
                f"{self.title} is no notebook that Jupyter could open ({cause_of(error)})."
            ) from error
        if "python" not in language.lower():
            raise InputError(f"{self.title} is a notebook of {language:.40}, and only Python is supported.")
        return [
            (number, text, "raises-exception" in tags)
            for number, text, tags in cells
            if text.strip() and "skip-execution" not in tags
        ]

    def _cells(self) -> list[CodeCell]:
        path = Path(self.path).absolute()
        return [CodeCell(f"{path}:cell {number}", *rest) for number, *rest in self._sources]  # type: ignore[arg-type]

    @cached_property
    def source(self) -> bytes:
        """Its code alone, so that saved outputs and text cells do not make it another job."""
        return "\0".join(text for _, text, _ in self._sources).encode(errors="backslashreplace")

    def _check_syntax(self) -> None:
        if not self._sources:
            raise InputError(f"{self.title} has no code to run.")
        for cell in self._cells():
            try:
                cell.check()
            except (SyntaxError, ValueError) as error:
                raise InputError(f"{self.title} is not valid Python: {error}.") from error

    def syntax(self) -> dict[str, ast.Module]:
        return {cell.file: cell.syntax() for cell in self._cells()}

    @hidden
    def __call__(self, hooks: Hooks = Hooks()) -> None:
        """Run its cells in order, in its own folder, as Jupyter does."""
        cells, folder = self._cells(), self.import_folder
        main = self._become_main([self.path, *self.arguments], hooks)
        os.chdir(folder)
        with own_imports:
            from fptc_tui.instrument.programs.shell import run_cells
        with UNSEEN:
            run_cells(cells, vars(main), hooks)


@dataclass(frozen=True)
class LiveCell:
    """A cell of a running notebook with the variables that it uses, to be run in another process."""

    cell: CodeCell
    variables: dict[str, Any]
    anchor: FunctionType  # whose globals are those of the notebook's functions, wherever they are unpickled
    __name__ = "this cell"

    @hidden
    def __call__(self, hooks: Hooks = Hooks()) -> None:
        namespace = self.anchor.__globals__
        namespace.update(self.variables)
        with own_imports:
            from fptc_tui.instrument.programs.shell import run_cells
        with UNSEEN:
            run_cells([self.cell], namespace, hooks)
