"""Choose a file or a folder with the arrow keys."""

import os
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import OptionList, Static

from fptc_tui.ui.widgets.dialogs import Dialog, literal

_MOST_ENTRIES = 2000


class FilePicker(Dialog[Path]):
    BINDINGS = [Binding("backspace,left", "up", "Parent folder", key_display="←")]

    def __init__(self, typed: str, folders: bool) -> None:
        super().__init__("Choose a file or a folder" if folders else "Choose a file")
        start = Path(os.path.expanduser(typed)).absolute()  # noqa: PTH111 (Path's own fails on an unknown user)
        self._folder = next(path for path in (start, *start.parents) if os.path.isdir(path))  # noqa: PTH112
        self._folders = folders
        self._paths: list[Path] = []

    def body(self) -> ComposeResult:
        yield Static(classes="note")
        yield OptionList(compact=True)

    def on_mount(self) -> None:
        self._list(self._folder)

    def _list(self, folder: Path) -> None:
        try:
            with os.scandir(folder) as entries:
                found = sorted((not e.is_dir(), e.name.lower(), e.name) for e in entries if e.name[0] != ".")
        except OSError as error:
            self.query_one(".note", Static).update(literal(f"Cannot open {folder}: {error.strerror}."))
            return
        rows = ([("../", folder.parent)] if folder.parent != folder else []) + [
            ("(this folder)", folder)
        ] * self._folders
        first = len(rows) if found else 0
        rows += [
            (name + ("" if is_file else "/"), folder / name) for is_file, _, name in found[:_MOST_ENTRIES]
        ]
        more = f" (the first {_MOST_ENTRIES:,} entries)" if len(found) > _MOST_ENTRIES else ""
        self._folder, self._paths = folder, [path for _, path in rows]
        self.query_one(".note", Static).update(literal(f"{folder}{more}"))
        self.query_one(OptionList).set_options(literal(label) for label, _ in rows).highlighted = first

    def action_up(self) -> None:
        self._list(self._folder.parent)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        path = self._paths[event.option_index]
        if path != self._folder and path.is_dir():
            self._list(path)
        else:
            self.dismiss(path)
