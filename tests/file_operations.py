"""Random operations on a folder's files, and all that a script can see of their outcome."""

import bz2
import os
import random
import shutil
import stat
import subprocess
from pathlib import Path

_NAMES = "a", "b", "d", "e", "link"


def lay_out(top):
    for folder in ("d/d", "d/e", "e"):
        (top / folder).mkdir(parents=True)
    for file in ("a", "d/a", "d/b", "d/d/a", "e/b"):
        (top / file).write_text(f"old {file}")
    (top / "link").symlink_to("d")
    (top / "e/link").symlink_to("../a")


def view(top="."):
    found = {}
    for path in sorted(Path(top).iterdir()):
        mode = path.lstat().st_mode
        if stat.S_ISDIR(mode):
            found[path.name] = oct(mode), view(path)
        else:
            found[path.name] = (
                str(path.readlink()) if stat.S_ISLNK(mode) else (oct(mode), path.read_bytes().hex())
            )
    return found


def _write(path, mode, opener=open):
    with opener(path, mode) as file:
        return file.write(b"new")


def _from_inside(path):
    before = Path.cwd()
    os.chdir(path)
    try:
        return os.path.relpath(Path.cwd(), before), sorted(os.listdir()), _write("b", "ab")  # noqa: PTH208
    finally:
        os.chdir(before)


def _by_descriptor(path):
    with path.open("rb") as file:
        os.fchmod(file.fileno(), 0o640)


def _shell(*words):
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    return done.returncode, sorted(done.stdout.splitlines())


_IN_PYTHON = {
    "read": lambda a, b: a.read_bytes().hex(),
    "write": lambda a, b: _write(a, "wb"),
    "append": lambda a, b: _write(a, "ab"),
    "edit": lambda a, b: _write(a, "r+b"),
    "create": lambda a, b: _write(a, "xb"),
    "bz2": lambda a, b: _write(a, "wb", bz2.open),
    "truncate": lambda a, b: os.truncate(a, 2),
    "mkdir": lambda a, b: a.mkdir(),
    "makedirs": lambda a, b: a.mkdir(0o750, parents=True, exist_ok=True),
    "unlink": lambda a, b: a.unlink(),
    "rmdir": lambda a, b: a.rmdir(),
    "rmtree": lambda a, b: shutil.rmtree(a),
    "rename": lambda a, b: a.rename(b),
    "replace": lambda a, b: a.replace(b),
    "copy": lambda a, b: shutil.copy2(a, b),
    "symlink": lambda a, b: a.symlink_to(b.name),
    "chmod": lambda a, b: a.chmod(0o700),
    "fchmod": lambda a, b: a.is_file() and _by_descriptor(a),
    "utime": lambda a, b: (os.utime(a, (5, 5)), a.stat().st_mtime),
    "exists": lambda a, b: (a.exists(), a.is_dir(), a.is_symlink(), os.access(a, os.W_OK)),
    "iterdir": lambda a, b: sorted(map(str, a.iterdir())),
    "glob": lambda a, b: sorted(map(str, a.glob("*/*"))),
    "walk": lambda a, b: sorted((top, sorted(folders), sorted(files)) for top, folders, files in os.walk(a)),
    "resolve": lambda a, b: os.path.relpath(os.path.realpath(a)),
    "chdir": lambda a, b: _from_inside(a),
}
_IN_A_CHILD = {
    "cp": lambda a, b: _shell("cp", "-p", a, b),
    "mv": lambda a, b: _shell("mv", a, b),
    "rm": lambda a, b: _shell("rm", "-r", a),
    "find": lambda a, b: _shell("find", a, "-type", "f"),
}


def outcomes(seed, steps, children):
    """Operate on the working folder. Return each step with its result or its error, and then all files."""
    chance, operations = random.Random(seed), _IN_PYTHON | (_IN_A_CHILD if children else {})
    found = []
    for _ in range(steps):
        name = chance.choice(sorted(operations))
        a, b = (Path(*chance.choices(_NAMES, k=chance.choice([1, 1, 1, 2, 2, 3]))) for _ in range(2))
        try:
            result = operations[name](a, b)
        except OSError as error:
            result = error.errno
        found.append(f"{name} {a} {b}: {result}")
    return [*found, view()]
