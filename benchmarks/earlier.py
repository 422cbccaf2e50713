"""An earlier commit's `estimate`, in a process of its own, to set beside today's in the same run."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.common import ROOT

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
def earlier_estimate(commit: str) -> Iterator[Callable[..., dict[str, Any]]]:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit, "fptc_tui", "store"], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        environment = os.environ | {"PYTHONPATH": f"{folder}:{folder}/store"}
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(
            [sys.executable, "-c", _SERVER], cwd=folder, env=environment, **streams
        ) as server:

            def ask(*arguments: Any, **options: Any) -> dict[str, Any]:
                pickle.dump((arguments, options), server.stdin)
                server.stdin.flush()
                return pickle.load(server.stdout)

            yield ask
