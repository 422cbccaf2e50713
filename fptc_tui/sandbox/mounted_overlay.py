"""The kernel's overlays, mounted over the read-only folders of the sandbox's mount namespace.

An overlay has inodes of its own, so no lock, named pipe or socket that is reached through it is the real one.
"""

import errno
import os
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count, islice
from pathlib import Path

from fptc_tui.sandbox import denials, linux
from fptc_tui.sandbox.denials import Denied
from fptc_tui.sandbox.namespaces import mount_of, mounts
from fptc_tui.sandbox.overlay import UNMAPPED, Layer, Overlay, ancestry, is_kernels, mode_of, within
from fptc_tui.sandbox.scratch import remove_tree

# Without `volatile`, unmounting would flush the whole disk that holds the scratch folder.
_OPTIONS = "userxattr,volatile", "userxattr", "index=off"
_MOST_EAGER = 100  # folders that are looked at before the code starts
_MOST_PREPARED = 300
_MOST_REBUILT = 2000  # entries of a folder that has mounts below it
_LARGE_BYTES = 1_000_000


def _local_kinds() -> set[str]:
    on_disks = {
        line.strip() for line in Path("/proc/filesystems").read_text().splitlines() if line[0] == "\t"
    }
    return on_disks - {"fuseblk"} | {"tmpfs", "overlay", "zfs"}


def _subfolders(folder: str) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [each.path for each in islice(entries, _MOST_REBUILT) if each.is_dir(follow_symlinks=False)]
    return []


def _holds_a_pipe(folder: str) -> bool:
    with suppress(OSError), os.scandir(folder) as entries:
        special = (each for each in entries if not (each.is_symlink() or each.is_dir() or each.is_file()))
        return any(stat.S_ISFIFO(mode_of(each.path)) for each in special)
    return False


class MountedOverlay(Overlay):
    def __init__(self, scratch: str, limit: int, made_read_only: Callable[[str], bool]) -> None:
        super().__init__(limit, made_read_only)
        self._scratch, self._numbers, self._local = scratch, count(), _local_kinds()
        self._own_mount = os.path.realpath(scratch)
        self._maps_few = Path("/proc/self/gid_map").read_text().split()[2] != "4294967295"
        self._mounted: list[str] = []
        self._descriptors: list[int] = []
        self._wanted: list[str] = []
        self._sealed: list[str] | None = None
        self._forget()
        for name in ("disk", "memory"):
            os.makedirs(f"{scratch}/{name}", exist_ok=True)

    def _forget(self) -> None:
        self._layers: dict[str, Layer] = {}
        # The folders whose layer is no overlay, but a copy of their entries, with the names of those.
        self._rebuilt: dict[str, set[str]] = {}
        self._bound: set[str] = set()  # those entries, while they are still the real ones
        self._hidden_views: dict[str, list[str]] = {}  # of those folders, which have their own such mounts
        self._emptied: set[str] = set()  # mount points that the code has removed
        self._real_mounts = {key: each for key, each in mounts().items() if not within(key, self._own_mount)}

    def _hold(self, path: str) -> str:
        """Return a path to this entry that no later mount will hide."""
        self._descriptors.append(os.open(path, os.O_PATH | os.O_NOFOLLOW))
        return f"/proc/self/fd/{self._descriptors[-1]}"

    def _mount(self, source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
        linux.mount(source, target, kind, flags, options)
        self._mounted.append(target)

    def reset(self, folders: list[str]) -> None:
        for target in reversed(self._mounted):
            with suppress(OSError):
                linux.unmount(target)
        for descriptor in self._descriptors:
            os.close(descriptor)
        self._mounted, self._descriptors = [], []
        remove_tree(f"{self._scratch}/disk")
        os.mkdir(f"{self._scratch}/disk")
        # Looking at them has the automounter mount them.
        self._wanted = [os.path.realpath(folder) for folder in folders if os.path.isdir(folder)]
        self._forget()
        if folders:
            self.cover_shared_memory()
            for folder in (*self._wanted[:1], *self._eager_folders(), *self._wanted[1:]):
                with suppress(OSError):
                    self.cover(folder)

    def cover_shared_memory(self) -> None:
        """Cover only that. A library that is loaded through an overlay loses its path when that goes."""
        self._mount("tmpfs", f"{self._scratch}/memory", "tmpfs")
        with suppress(OSError):
            self.cover("/dev/shm")

    def try_out(self) -> None:
        """Raise OSError unless an overlay works here. Replacing a folder takes the most of the upper disk."""
        os.makedirs(trial := f"{self._own_mount}/disk/trial/folder")
        if not self._mount_overlay(top := os.path.dirname(trial), top, top):
            raise linux.error(errno.ENODEV)
        os.rmdir(trial)
        os.mkdir(trial)

    def _eager_folders(self) -> list[str]:
        """List the tops of the local disks, where a named pipe may be opened before anything is written."""
        folders, found = ["/"], []
        for folder in islice(folders, _MOST_EAGER):
            mount = mount_of(folder, self._real_mounts)
            if not is_kernels(folder) and mount.kind in self._local:
                if self._has_mounts_below(folder):
                    folders += _subfolders(folder)
                    found += [folder] if _holds_a_pipe(folder) else []
                elif self._made_read_only(folder) and folder != "/usr":
                    found.append(folder)
        return found

    def _has_mounts_below(self, folder: str) -> bool:
        return any(path != folder and within(path, folder) for path in self._real_mounts)

    def _layer_of(self, path: str) -> Layer | None:
        """Return the layer that takes changes inside this path, if it has one yet."""
        for folder in reversed(ancestry(path)):
            if folder in self._layers or folder in self._bound:
                return self._layers.get(folder)
        return None

    def _may_be_unmapped(self, path: str) -> bool:
        found = os.lstat(path)
        return self._maps_few and UNMAPPED in (found.st_uid, found.st_gid)

    def _new_layer(self, folder: str, real: str) -> Layer:
        home = f"{self._scratch}/{'memory' if within(folder, '/dev/shm') else 'disk'}/{next(self._numbers)}"
        os.makedirs(f"{home}/upper")
        os.mkdir(f"{home}/work")
        return Layer(folder, f"{home}/upper", self._hold(real))

    def _prepare_unmapped(self, layer: Layer, start: str) -> list[str]:
        """Make the upper folders that the kernel could not, as their owner or group is not mapped."""
        folders = [start] if self._may_be_unmapped(start) else []
        for folder in islice(folders, _MOST_PREPARED):
            folders += _subfolders(folder)
        wanted = (*self._wanted, start, *folders[:_MOST_PREPARED]) if self._maps_few else ()
        needed = {each for path in wanted for each in ancestry(path) if each.startswith(f"{layer.folder}/")}
        for folder in sorted(needed):
            os.mkdir(layer.upper + folder.removeprefix(layer.folder))
        return sorted(needed, reverse=True)

    def _mount_overlay(self, folder: str, real: str, start: str) -> bool:
        layer = self._new_layer(folder, real)
        for each in (*self._prepare_unmapped(layer, start), folder):
            self._attributes(each)(layer.upper + each.removeprefix(folder))
        below = [(path, self._hold(path)) for path in sorted(self._layers) if within(path, folder)]
        places = (
            f"lowerdir={layer.real},upperdir={layer.upper},workdir={layer.upper.removesuffix('upper')}work"
        )
        for options in _OPTIONS:
            with suppress(OSError):
                self._mount("overlay", folder, "overlay", options=f"{places},{options}")
                self._layers[folder] = layer
                for path, held in below:
                    self._mount(held, path, flags=linux.MS_BIND)
                return True
        return False

    def _rebuild(self, folder: str) -> bool:
        """Replace a folder that can have no overlay by a new one, into which its entries are bound."""
        if folder == "/" or len(names := os.listdir(folder)) > _MOST_REBUILT:
            return False
        layer, entries = self._new_layer(folder, folder), []
        for name in names:
            with suppress(OSError):
                mode = mode_of(path := f"{folder}/{name}")
                if stat.S_ISLNK(mode) or stat.S_ISFIFO(mode):
                    self._copy(path, f"{layer.upper}/{name}")
                else:
                    (os.mkdir if stat.S_ISDIR(mode) else os.mknod)(f"{layer.upper}/{name}")
                    entries.append(name)
        self._attributes(folder)(layer.upper)
        for inner in (each for each in self._rebuilt if within(each, folder)):
            self._hidden_views.setdefault(inner, []).append(self._hold(inner))
        self._mount(layer.upper, folder, flags=linux.MS_BIND)
        self._layers[folder] = layer
        self._rebuilt[folder] = set(os.listdir(layer.upper))
        for name in entries:
            with suppress(
                FileNotFoundError
            ):  # it has been removed meanwhile, and the rest must still be bound
                linux.mount(f"{layer.real}/{name}", f"{folder}/{name}", flags=linux.MS_BIND | linux.MS_REC)
                self._bound.add(f"{folder}/{name}")
        return True

    def cover(self, folder: str) -> None:
        """Make a folder's entries changeable, by the highest overlay that can be mounted above them."""
        if layer := self._layer_of(folder):
            if self._maps_few and not self.is_own(folder) and self.permits(folder, os.W_OK):
                self._cover_if_unmapped(folder, layer)
            return
        if not self._made_read_only(folder):
            raise linux.error(errno.EROFS, folder)
        tops = (each for each in ancestry(folder) if not (is_kernels(each) or self._has_mounts_below(each)))
        free = (each for each in tops if not any(within(done, each) for done in self._rebuilt))
        if not (any(self._mount_overlay(top, top, folder) for top in free) or self._rebuild(folder)):
            raise Denied(denials.write(folder), errno.EROFS)

    def _cover_if_unmapped(self, folder: str, layer: Layer) -> None:
        try:
            os.chown(folder, -1, -1)  # which changes nothing, but has the kernel copy it up
        except OSError as failure:
            real = layer.real + folder.removeprefix(layer.folder)
            if failure.errno != errno.EOVERFLOW or not self._mount_overlay(folder, real, folder):
                raise Denied(denials.write(folder)) from failure

    def seal(self) -> list[str]:
        """Return the folders that are covered by now, outside which Landlock is to refuse every write."""
        self._sealed = list(self._layers)
        return self._sealed

    def is_sealed_off(self, path: str) -> bool:
        return self._sealed is not None and not any(within(path, folder) for folder in self._sealed)

    def layers(self) -> list[Layer]:
        return list(self._layers.values())

    def _real_names(self, layer: Layer) -> set[str]:
        return self._rebuilt[layer.folder] if layer.folder in self._rebuilt else super()._real_names(layer)

    def _in_layer(self, path: str) -> Layer | None:
        layer = self._layer_of(path)
        return layer and Layer(*(each + path.removeprefix(layer.folder) for each in layer))

    def is_own(self, path: str) -> bool:
        layer = self._in_layer(path)
        mode = mode_of(layer.upper) if layer else 0
        # A named pipe or a socket that also exists outside is only our imitation of it.
        return (
            layer is not None
            and bool(mode)
            and not (stat.S_ISFIFO(mode) and stat.S_ISFIFO(mode_of(layer.real)))
        )

    def is_private(self, link: str) -> bool:
        return not os.statvfs(link).f_flag & os.ST_RDONLY

    def expose(self, path: str) -> None:
        """Put the real socket at its path, in place of the overlay's imitation."""
        if (layer := self._in_layer(path)) and self.is_private(path):
            self._mount(layer.real, path, flags=linux.MS_BIND)

    def _place(self, path: str) -> str:
        self.cover(os.path.dirname(path))
        return path

    def _unbind(self, path: str) -> None:
        """Leave only the empty entry that the real one was bound to."""
        folder, name = os.path.split(path)
        for view in (folder, *self._hidden_views.get(folder, ())):
            with suppress(OSError):
                while True:  # an overlay may be on top of it
                    linux.unmount(f"{view}/{name}")
        self._bound.discard(path)
        self._layers.pop(path, None)
        self._mounted = [each for each in self._mounted if each != path]

    def _copy_up(self, path: str, keep: bool) -> str:
        if stat.S_ISDIR(mode_of(path)):
            self.cover(path)
            return path
        self._place(path)
        if self.is_own(path):
            return path
        if keep:
            self._check_size(path)
        if path in self._bound or self._may_be_unmapped(path):
            draft = f"{os.path.dirname(path)}/.fptc-{next(self._numbers)}"
            self._copy(path, draft, keep)
            if path in self._bound:
                self._unbind(path)
            os.rename(draft, path)
        elif keep and os.lstat(path).st_size > _LARGE_BYTES:
            start = time.monotonic()
            os.chown(path, -1, -1, follow_symlinks=False)  # here, so that the copy's time is known
            self.added_seconds += time.monotonic() - start
        return path

    def make_folder(self, path: str, mode: int) -> None:
        if path in self._emptied:
            self._emptied.discard(path)
        else:
            super().make_folder(path, mode)

    def _remove(self, path: str, is_folder: bool) -> None:
        if self._place(path) in self._bound:
            self._unbind(path)
        if path in self._layers:
            self._emptied.add(path)
        else:
            (os.rmdir if is_folder else os.unlink)(path)

    def _rename_whole(self, source: str, target: str) -> bool:
        if any(within(path, source) for path in self._layers) or source in self._bound:
            return False
        if self._place(target) in self._bound:
            self._unbind(target)
        self._place(source)
        try:
            os.rename(source if stat.S_ISDIR(mode_of(source)) else self.to_change(source), target)
        except OSError as failure:
            if failure.errno not in (errno.EXDEV, errno.EBUSY, errno.EOVERFLOW):
                raise
            return False
        return True
