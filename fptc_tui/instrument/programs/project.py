"""The user's own modules that a program imports. They are found by reading, and none of them runs."""

import ast
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from importlib.machinery import PathFinder
from itertools import islice
from pathlib import Path

from fptc_tui.instrument.stack import is_users
from fptc_tui.log import swallowing

_MOST_FILES = 2000
_MOST_FOLDERS = 500  # that are looked through in one package, which may hold data too
_CONFIGS = ".yaml", ".yml"


def package_paths(name: str, folder: str) -> list[str]:
    """Return the folders of a top-level package, or the file of a top-level module."""
    spec = None
    with swallowing(f"looking for the module {name}"):
        others = (each for each in sys.meta_path if each is not PathFinder)  # editable installs have theirs
        spec = PathFinder.find_spec(name, [folder, *sys.path]) or next(
            filter(None, (each.find_spec(name, None) for each in others)), None
        )
    if spec and spec.submodule_search_locations:
        return list(spec.submodule_search_locations)
    return [spec.origin] if spec and spec.origin and spec.has_location else []


def _file_below(path: str, parts: Iterable[str]) -> str | None:
    stem = Path(path, *parts)
    wanted = stem / "__init__.py", Path(f"{stem}.py"), *([stem] if stem.suffix == ".py" else [])
    return next((str(each) for each in wanted if os.path.isfile(each)), None)  # noqa: PTH113


def module_file(name: str, folder: str) -> str | None:
    """Return the source file of a module, where `folder` is first on the import path."""
    top, *below = name.split(".")
    return next(filter(None, (_file_below(path, below) for path in package_paths(top, folder))), None)


def _imported_files(tree: ast.Module, file: str, folder: str) -> Iterator[str | None]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names, level = [alias.name for alias in node.names], 0
        elif isinstance(node, ast.ImportFrom):
            names, level = [f"{node.module or ''}.{alias.name}" for alias in node.names], node.level
        else:
            continue
        for parts in (name.strip(".").split(".") for name in names):
            if level:
                paths = [str(each) for each in Path(file).parents[level - 1 : level]]
            else:
                paths, parts = package_paths(parts[0], folder), parts[1:]
            for path in filter(lambda each: is_users(f"{each}/"), paths):
                yield from (_file_below(path, parts[:count]) for count in range(len(parts) + 1))


def with_imports(
    trees: dict[str, ast.Module], folder: str, parse: Callable[[bytes], ast.Module]
) -> dict[str, ast.Module]:
    """Add the user's own modules that these import, directly or not."""
    found, waiting = dict(trees), list(trees)
    while waiting and len(found) < _MOST_FILES:
        importer = waiting.pop()
        for file in filter(None, _imported_files(found[importer], importer, folder)):
            if file not in found:
                found[file] = ast.Module([], [])
                with swallowing(f"parsing {file}"):
                    found[file] = parse(Path(file).read_bytes())
                waiting.append(file)
    return found


def _files_in(folder: Path, endings: tuple[str, ...]) -> Iterator[str]:
    for inner, folders, names in islice(os.walk(folder), _MOST_FOLDERS):
        folders[:] = sorted(each for each in folders if not each.startswith((".", "__")))
        yield from (f"{inner}/{name}" for name in sorted(names) if name.endswith(endings))


def _config_files(tree: ast.Module, file: str) -> Iterator[str]:
    """Give the files of Hydra's `config_path`, which set what a job does as its code does."""
    for node in ast.walk(tree):
        match node:
            case ast.keyword("config_path", ast.Constant(str(path))):
                folder = Path(file).parent / path
                # Where that is the project's folder, each run leaves a copy of its config below it.
                yield from (each for each in _files_in(folder, _CONFIGS) if "/outputs/" not in each)


def own_files(trees: dict[str, ast.Module]) -> list[str]:
    """List these files, their configs, and the rest of their packages, which may be imported by name."""
    folders = {Path(file).parent for file in trees}
    packages = [each for each in folders if (each / "__init__.py").is_file()]
    files = {*trees, *(file for each in packages for file in _files_in(each, (".py",)))}
    files.update(config for file, tree in trees.items() for config in _config_files(tree, file))
    return sorted(files)[:_MOST_FILES]
