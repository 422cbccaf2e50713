"""An earlier commit's `estimate`, in a process of its own, to set beside today's in the same run."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.common import ROOT, SHARED

_SERVER = """
import os, pickle, sys, time, warnings
replies = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
warnings.simplefilter("ignore")
from fptc_tui import estimate
while sys.stdin.buffer.peek(1):
    arguments, options = pickle.load(sys.stdin.buffer)
    start = time.perf_counter()
    try:
        guess = estimate(*arguments, **options)
        reply = dict(seconds=guess.seconds, low=guess.low, high=guess.high, cost=time.perf_counter() - start)
    except Exception as error:
        reply = dict(error=type(error).__name__)
    pickle.dump(reply, replies)
    replies.flush()
"""


@contextmanager
def checked_out(commit: str) -> Iterator[Path]:
    """Give a folder with that commit's files, beside the datasets."""
    with tempfile.TemporaryDirectory() as home:
        (folder := Path(home, "checkout")).mkdir()
        Path(home, SHARED.name).symlink_to(SHARED)
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        yield folder


def environment_of(folder: Path) -> dict[str, str]:
    return os.environ | {"PYTHONPATH": f"{folder}:{folder}/store"}


@contextmanager
def earlier_estimate(commit: str) -> Iterator[Callable[..., dict[str, Any]]]:
    with checked_out(commit) as folder:
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(
            [sys.executable, "-c", _SERVER], cwd=folder, env=environment_of(folder), **streams
        ) as server:

            def ask(*arguments: Any, **options: Any) -> dict[str, Any]:
                pickle.dump((arguments, options), server.stdin)
                server.stdin.flush()
                return pickle.load(server.stdout)

            yield ask
