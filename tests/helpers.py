import json
import os
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

import psutil
import pytest
import sklearn
from sklearn.base import BaseEstimator

from fptc_store import Calibration, Dataset, Evaluation, Host, HostResults, Protocol, Timing, digest
from fptc_tui.analysis.formulas import corrected
from fptc_tui.measure.host import this_host
from fptc_tui.predict.composites.outline import outline
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.spec import FitSpec, measure
from fptc_tui.predict.families.registry import family_of
from fptc_tui.predict.naming import build_model
from fptc_tui.predict.probing.budget import Budget
from fptc_tui.predict.probing.sampler import Sampler
from fptc_tui.predict.probing.trials import Trials
from tests import machines

ROOT = Path(__file__).resolve().parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the paper's data is not at ../shared")
FPTC = [sys.executable, "-m", "fptc_tui"]
TINY = ["--features", "4,8,16", "--rows", "30,60,90", "--trees", "5"]
# scikit-learn 1.8 reads the penalty from the ratio.
ELASTIC_NET = "l1_ratio=0.5" + " penalty=elasticnet" * (sklearn.__version__[:4] in ("1.5.", "1.6.", "1.7."))


needs_sandbox = pytest.mark.usefixtures("whole_sandbox")
needs_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can become another user, or mount")
# The others are marked `machines`.
USUAL_MACHINES = "new-user", "container-user", "bare"


def on_machines(wanted=lambda machine: True, usual=USUAL_MACHINES):
    """Run a test on each kind of machine, as this user and, if that is root, as an unprivileged one."""
    every = (machines.Machine(kernel, user) for kernel in machines.KERNELS for user in (False, True))
    cases = [
        pytest.param(each, id=str(each), marks=[] if str(each) in usual else [pytest.mark.machines])
        for each in every
        if wanted(each)
    ]
    return pytest.mark.parametrize("machine", cases, indirect=True)


def contents(folder="."):
    """All that a sandbox must leave as it is."""
    return {
        path: (
            path.is_file() and path.read_bytes(),
            *attrgetter("st_mode", "st_uid", "st_gid", "st_mtime_ns")(path.lstat()),
        )
        for path in Path(folder).rglob("*")
    }


def fptc(*words, **options):
    return subprocess.run([*FPTC, *map(str, words)], capture_output=True, text=True, timeout=120, **options)


def run_python(script, machine=None, **options):
    """In an interpreter of its own, where a hang is a timeout. Returns what it printed."""
    line = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(
        machine.command(*line) if machine else line, capture_output=True, text=True, timeout=150, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def report(fact):
    """From inside a trial to the `reports` fixture, by a device: no file or socket leads out of a sandbox."""
    terminal = os.open(os.environ["TEST_REPORTS"], os.O_WRONLY | os.O_NOCTTY)
    os.write(terminal, json.dumps(fact).encode() + b"\n")
    os.close(terminal)


class Doing(BaseEstimator):
    def __init__(self, deed=None):
        self.deed = deed

    def fit(self, X, y):
        self.deed()


def model(words):
    name, *params = words.split()
    return build_model(name, params)


def by_shape(estimator, shape):
    return price(outline(FitSpec(estimator, shape), Machine(2)), Machine(2))


def trials_of(estimator, X, y, fit_params=None, seconds=float("inf"), **allowance):
    spec, budget = measure(estimator, X, y, fit_params), Budget(time.monotonic() + seconds, **allowance)
    return Trials(estimator, spec.shape, Sampler(spec), budget, Machine(2))


def probed(trials):
    """The last Work of its family's probe, in this process."""
    trials.prior = by_shape(trials.model, trials.shape).seconds
    *_, work = family_of(trials.model).probe(trials)
    return work


def start(*words, **options):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([*FPTC, *map(str, words)], **streams | options)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return found


def our_processes(folder, naming="fptc_tui"):
    """The living processes of the product that were started in this folder."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if naming in " ".join(process.cmdline()) and process.cwd() == str(folder):
                found.append(process)
    return found


def stored_timings(store):
    runs = store.results(this_host()).timings
    return {(run_id, timing.key): timing for run_id, timings in runs.items() for timing in timings}


def other_host(label="node-7"):
    parts = {**this_host().parts, "cpu": "Another CPU", "cores": "64"}
    return Host(digest(parts), label, parts, 1.0)


def made_up_results(host, pace=1.0, dataset="flowers", rounds=3):
    """Timings that follow the corrected formula, give or take 2%."""
    protocol, results = Protocol((100, 400, 900, 1600), (100, 500, 900), 900, 1600), HostResults(host)
    for model in ("logreg", "forest"):
        run = Calibration(digest(model), model, "custom", protocol, rounds, 1.0, 1.0)
        data = Dataset(digest(dataset), dataset, f"/data/{dataset}", 2000, 30, 2, 1.0)
        evaluation = Evaluation(digest(model, dataset), model, data, 2, 1.0, 1.0)
        results.calibrations.append(run)
        results.evaluations.append(evaluation)
        results.timings[run.id] = [
            Timing(i, v, n, 1.0, pace * 1e-8 * corrected(model, n, v, 2, 80) * (1 + (i - 1) / 50), 80)
            for i in range(rounds)
            for v in protocol.features
            for n in protocol.rows
        ]
        results.timings[evaluation.id] = [Timing(i, 30, 2000, 1.0, 1.0 + i, 80) for i in range(2)]
    return results


def branches(tree):
    for branch in tree:
        yield branch
        yield from branches(branch.parts)


def count_of(guess, *names):
    return sum(branch.count for branch in branches(guess.tree) if branch.name in names)


def holds(now, old):
    """Say whether a record still has all that it had. A later release may add fields, at any depth."""
    return all(holds(now[key], old[key]) for key in old) if isinstance(old, dict) else now == old
