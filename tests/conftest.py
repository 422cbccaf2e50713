import compileall
import json
import os
import queue
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from hypothesis import settings
from sklearn.dummy import DummyClassifier

import fptc_store
import fptc_tui
from fptc_store import Store
from fptc_tui import cli as command_line
from fptc_tui.predict import rehearsing
from fptc_tui.predict.rehearsing import WHOLE_SECONDS
from fptc_tui.predict.worker.client import preload
from fptc_tui.sandbox.protection import Protection
from tests import cluster as real_slurm
from tests.helpers import our_processes, report

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_configure():
    # A shell's background job ignores Ctrl-C, by which many tests end a fit that would take hours.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The tests start hundreds of interpreters, which may be told to write no bytecode of their own.
    for package in (fptc_store, fptc_tui):
        compileall.compile_dir(package.__path__[0], quiet=2)


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """Every test has a store and a working folder of its own, and leaves no process behind."""
    monkeypatch.setenv("FPTC_STORE", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path)
    # The tests' code is short, and would otherwise simply be run. Those of that ask for `whole_runs`.
    monkeypatch.setattr(rehearsing, "WHOLE_SECONDS", 0)
    monkeypatch.setenv("FPTC_IGNORE_LOAD", "1")  # the tests run side by side, and are each other's load
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    # No test may reach a cluster that this machine belongs to, nor take itself for one of its jobs.
    monkeypatch.setenv("SLURM_CONF", os.devnull)
    monkeypatch.setenv("FPTC_QUEUE_INTERVAL", "1s")
    monkeypatch.delenv("SLURMD_NODENAME", raising=False)
    yield Store(tmp_path / "store")
    for process in our_processes(tmp_path):
        process.kill()


@pytest.fixture
def whole_runs(monkeypatch, store):
    monkeypatch.setattr(rehearsing, "WHOLE_SECONDS", WHOLE_SECONDS)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status in (0, 3), self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs a command in this process, which saves importing scikit-learn again."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["fptc-tui", *map(str, words)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_:
            command_line.main()
        return Outcome(exit_.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def _started_cluster():
    with ExitStack() as stack:
        for is_last in (False, False, True):  # another worker may take a port that was free
            try:
                started = stack.enter_context(real_slurm.running())
                break
            except real_slurm.CannotStart as error:
                if is_last or "already in use" not in str(error):
                    pytest.skip(f"Slurm cannot start here: {error}")
        yield started


@pytest.fixture
def cluster(_started_cluster, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(_started_cluster.configuration))
    yield _started_cluster
    _started_cluster.clear()


@pytest.fixture(scope="session")
def protection():
    """What this machine itself offers."""
    return Protection(
        **json.loads(subprocess.check_output([sys.executable, "-m", "fptc_tui.sandbox.setup"]))[0]
    )


@pytest.fixture
def whole_sandbox(protection):
    if gaps := protection.gaps():
        pytest.skip(f"this machine's sandbox leaves unprotected: {gaps}")


@pytest.fixture
def machine(request, protection):
    """One of `helpers.on_machines`, which can only take from what this machine has."""
    needed = {"namespaces": protection.overlays, "landlock": protection.landlock, "none": True}
    if not (needed[request.param.sandbox] and protection.supervised):
        pytest.skip(f"this machine lacks a part of the sandbox of {request.param}")
    return request.param


@pytest.fixture
def work(tmp_path, monkeypatch):
    """A working folder, with a home and the store beside it."""
    for name in ("home", "work"):
        (tmp_path / name).mkdir()
    tmp_path.chmod(0o777)  # for another user
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def warm():
    """The worker has started, so a small budget goes to trials."""
    preload(DummyClassifier(), wait=True)


@pytest.fixture
def reports(monkeypatch):
    """Gives all that trials have passed to `helpers.report` so far."""
    (reading, terminal), heard = os.openpty(), queue.SimpleQueue()
    monkeypatch.setenv("TEST_REPORTS", os.ttyname(terminal))

    def listen():
        with os.fdopen(reading, "rb") as lines:
            while (fact := json.loads(lines.readline())) != "close":
                heard.put(fact)

    def so_far():
        report("end")
        return list(iter(heard.get, "end"))

    thread = threading.Thread(target=listen, daemon=True)
    thread.start()
    yield so_far
    report("close")
    thread.join()
    os.close(terminal)
