"""The overlay where none can be mounted: each path is redirected before the kernel sees it.

All of its state is in the scratch folder, so the processes that share that folder share one view.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fptc_tui.sandbox.overlay import Layer, Overlay, is_kernels, mode_of, names_in, within
from fptc_tui.sandbox.scratch import remove_tree

PHYSICAL_PATH = "user.fptc.physical"  # the extended attribute by which a supervised process asks for that


class EmulatedOverlay(Overlay):
    def __init__(
        self, scratch: str, limit: int, made_read_only: Callable[[str], bool] = lambda _: False
    ) -> None:
        super().__init__(limit, made_read_only)
        self._scratch, self._upper, self._removed = scratch, f"{scratch}/files", f"{scratch}/removed"

    def reset(self, folders: list[str]) -> None:
        for folder in (self._upper, self._removed):
            remove_tree(folder)
            os.mkdir(folder)

    def layers(self) -> list[Layer]:
        return [Layer("", self._upper, "")]

    def logical(self, path: str) -> str:
        path = "/" + path.lstrip("/") if path.startswith("//") else path
        return (path.removeprefix(self._upper) or "/") if within(path, self._upper) else path

    def _whiteouts(self, folder: str) -> str:
        """Return the folder that holds an empty file for each real entry that is gone from this one."""
        return f"{self._removed}/{hashlib.blake2s(os.fsencode(folder), digest_size=12).hexdigest()}"

    def _hide(self, path: str) -> None:
        folder, name = os.path.split(path)
        os.makedirs(self._whiteouts(folder), exist_ok=True)
        os.close(os.open(f"{self._whiteouts(folder)}/{name}", os.O_CREAT, 0o600))

    def _hide_contents(self, folder: str) -> None:
        """Keep a new folder from showing what a real one of its name holds."""
        for name in names_in(folder):
            self._hide(f"{folder}/{name}")
            if stat.S_ISDIR(mode_of(f"{self._upper}{folder}/{name}")):
                self._hide_contents(f"{folder}/{name}")

    def is_untouched(self, folder: str) -> bool:
        """Say whether nothing in this folder has changed."""
        return not os.access(self._upper + folder, os.F_OK)

    def is_own(self, path: str) -> bool:
        return os.access(self._upper + path, os.F_OK, follow_symlinks=False)

    def is_private(self, link: str) -> bool:
        target = os.readlink(link)
        return within(target, self._scratch) or not target.startswith("/") or target.startswith("/memfd:")

    def find(self, path: str) -> str:
        folder, name = os.path.split(path)
        if not name or self.is_untouched(folder) or is_kernels(path) or path == "/dev":
            return path
        is_real = mode_of(path) and not os.access(f"{self._whiteouts(folder)}/{name}", os.F_OK)
        return path if is_real and not self.is_own(path) else self._upper + path

    def found_or_new(self, path: str) -> str:
        return self.find(path) if mode_of(self.find(path)) else self.to_create(path)

    def names(self, folder: str) -> set[str]:
        return names_in(folder) - names_in(self._whiteouts(folder)) | names_in(self._upper + folder)

    @contextmanager
    def _adding_to(self, folder: str) -> Iterator[None]:
        """Let a copy into an upper folder whose mode, like the real one's, forbids new entries."""
        upper = self._copy_up(folder, True)
        before = os.lstat(upper)
        os.chmod(upper, 0o700)
        try:
            yield
        finally:
            os.chmod(upper, stat.S_IMODE(before.st_mode))
            os.utime(upper, ns=(before.st_atime_ns, before.st_mtime_ns))

    def _copy_up(self, path: str, keep: bool) -> str:
        if not self.is_own(path):
            if keep and stat.S_ISREG(mode_of(path)):
                self._check_size(path)
            with self._adding_to(os.path.dirname(path)):
                self._copy(path, self._upper + path, keep)
        return self._upper + path.rstrip("/")

    def _place(self, path: str) -> str:
        self._copy_up(os.path.dirname(path), True)
        return self._upper + path

    def make_folder(self, path: str, mode: int) -> None:
        super().make_folder(path, mode)
        self._hide_contents(path)

    def _remove(self, path: str, is_folder: bool) -> None:
        upper = self._place(path)
        if self.is_own(path):
            (os.rmdir if is_folder else os.unlink)(upper)
        if mode_of(path):
            self._hide(path)

    def _rename_whole(self, source: str, target: str) -> bool:
        if stat.S_ISDIR(self._existing(source)) and os.path.isdir(source):
            return False
        os.rename(self.to_change(source), self._place(target))
        if stat.S_ISDIR(self._existing(target)):
            self._hide_contents(target)
        self._remove(source, False)
        return True
