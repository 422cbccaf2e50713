"""Runs a notebook's cells in an IPython shell with no kernel, no history and no profile."""

import linecache
import os
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from fptc_tui.instrument.hiding import UNSEEN, hidden
from fptc_tui.instrument.programs.cells import CodeCell
from fptc_tui.instrument.script import LATER_CELLS, Hooks

_BODY = "__fptc_cell__"
_OUR_MAGICS = "track", "predict"  # they have nothing to add where the whole notebook is rehearsed or watched
_INSTALLERS = "pip", "conda", "mamba", "micromamba", "uv"
_INSTALL = re.compile(
    r"(?:^|(?<=[;&|]))[ \t]*(?:sudo +)?(?:\S+ +-m +)?(?:\S*/)?"
    r"(?:pip[\d.]*|conda|(?:micro)?mamba|uv|poetry|apt(?:-get)?|yum|dnf|brew) +"
    r"(?:(?:pip|env|-\S+) +)*(?:install|uninstall|update|upgrade|add|sync)\b"
    r"""(?:\\\n|"[^"]*"|'[^']*'|[<>]&|&>|[^;&|\n])*""",
    re.MULTILINE,
)


class _NotebookShell(InteractiveShell):
    on_install: Callable[[str], object] | None = None
    error: BaseException | None = None  # that a magic has caught, and would only have shown

    def _without_installs(self, command: str) -> str:
        def skip(found: re.Match[str]) -> str:
            assert self.on_install
            self.on_install(found[0].strip())
            return " true "

        return _INSTALL.sub(skip, command) if self.on_install else command

    def system(self, cmd: str) -> None:
        self.system_raw(self._without_installs(self.var_expand(cmd, depth=1)))  # type: ignore[no-untyped-call]

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> Any:
        return super().getoutput(self._without_installs(cmd), split, depth + 1)  # type: ignore[no-untyped-call]

    def run_cell_magic(self, magic_name: str, line: str, cell: str) -> Any:
        is_shell = magic_name in ("bash", "sh", "script")
        return super().run_cell_magic(magic_name, line, self._without_installs(cell) if is_shell else cell)  # type: ignore[no-untyped-call]

    def showtraceback(self, exc_tuple: Any = None, *_: Any, **__: Any) -> None:
        self.error = self.error or (exc_tuple or sys.exc_info())[1]

    def enable_gui(self, gui: str | None = None) -> None:
        """Start no event loop, since there is no window."""

    def ask_exit(self) -> None:
        sys.exit()

    def init_virtualenv(self) -> None:
        """Keep to this Python's packages, as a kernel does."""

    def skip_installs(self, tell: Callable[[str], object]) -> None:
        self.on_install = tell
        for name in _INSTALLERS:
            self.register_magic_function(
                partial(lambda name, line: tell(f"{name} {line}") and None, name), "line", name
            )


def _start(namespace: dict[str, Any], folder: str) -> _NotebookShell:
    config = Config({"HistoryManager": {"enabled": False}, "InteractiveShell": {"display_page": True}})
    if find_spec("matplotlib_inline"):  # so that `plt.show()` waits for no window
        os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    InteractiveShell.clear_instance()
    is_main = vars(main := sys.modules["__main__"]) is namespace  # so that its classes can be pickled
    home = {"user_module": main} if is_main else {"user_ns": namespace}
    return _NotebookShell.instance(config=config, ipython_dir=folder, **home)


def _remember(cell: CodeCell, python: str) -> None:
    linecache.cache[cell.file] = 0, None, python.splitlines(keepends=True), cell.file


@hidden
def _run(shell: _NotebookShell, cell: CodeCell, hooks: Hooks) -> None:
    _remember(cell, python := cell.python(shell.transform_cell))
    body: Callable[[], object] = partial(exec, hooks.compiler(python, cell.file), shell.user_ns)
    for depth, (name, options) in enumerate(reversed(cell.split()[0])):
        if name not in _OUR_MAGICS:
            shell.user_ns[f"{_BODY}{depth}"] = body
            body = partial(shell.run_cell_magic, name, options, f"{_BODY}{depth}()")
    try:
        body()
    finally:
        shell.events.trigger("post_execute")  # which draws its figures
    error, shell.error = shell.error, None
    if error:
        raise error


@hidden
def run_cells(cells: Sequence[CodeCell], namespace: dict[str, Any], hooks: Hooks) -> None:
    with tempfile.TemporaryDirectory() as folder:
        shell = _start(namespace, folder)
        if hooks.on_install:
            shell.skip_installs(hooks.on_install)
        for position, cell in enumerate(cells, 1):
            _remember(cell, cell.python())
            LATER_CELLS[cell.file] = [each.file for each in cells[position:]]
        with UNSEEN:
            for cell in cells:
                try:
                    _run(shell, cell, hooks)
                except Exception as error:
                    if not cell.may_fail:
                        raise
                    print(f"{cell.file} raised {error!r}, as its tag allows.", file=sys.stderr)
