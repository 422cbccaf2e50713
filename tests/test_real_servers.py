"""Rehearsal and `watch` beside a real PostgreSQL, on its Unix socket, and with real PyTorch."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

from tests.helpers import FPTC, contents, on_machines

pytestmark = pytest.mark.heavy
MACHINES = "new", "new-user", "ubuntu22-user", "rhel8-user", "container-user", "old-container-user"
whole = on_machines(lambda machine: str(machine) in MACHINES, MACHINES)


@pytest.fixture(scope="module")
def _server():
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    if not programs:
        pytest.skip("Debian's postgresql is not installed")
    options = {"check": True, "capture_output": True, "cwd": "/", "user": None if os.getuid() else "nobody"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        data, control = f"{folder}/data", programs[-1] / "pg_ctl"
        subprocess.run([programs[-1] / "initdb", data, "--no-sync", "-U", "ann", "-A", "trust"], **options)
        settings = f"-k {folder} -c listen_addresses= -c fsync=off"
        subprocess.run([control, "-D", data, "-l", f"{folder}/log", "-o", settings, "start"], **options)
        yield folder
        subprocess.run([control, "-D", data, "-m", "immediate", "stop"], **options)


@pytest.fixture
def scores(_server, monkeypatch):
    """Fills the database afresh, and gives a function that reads its scores."""
    psycopg = pytest.importorskip("psycopg")
    for name, value in {"PGHOST": _server, "PGUSER": "ann", "PGDATABASE": "postgres", "USER": "ann"}.items():
        monkeypatch.setenv(name, value)
    with psycopg.connect(autocommit=True) as database:
        database.execute("""
            DROP TABLE IF EXISTS rows, scores;
            CREATE TABLE rows AS SELECT sin(n) AS a, cos(3 * n) AS b FROM generate_series(1, 600) AS n;
            CREATE TABLE scores AS SELECT 0.95::float AS score
        """)
        yield lambda: [score for (score,) in database.execute("SELECT score FROM scores")]


def run(machine, *words):
    return subprocess.run(machine.command(*words), capture_output=True, text=True, timeout=300)


def predict(machine, source, *words):
    Path("train.py").write_text(textwrap.dedent(source).lstrip())
    machine.give(Path.cwd().parent)
    before = contents()
    done = run(machine, *FPTC, "predict", "--script=train.py", "--json", *words)
    assert done.returncode == 0 and contents() == before, done.stderr
    return json.loads(done.stdout)


NIGHTLY = """
    import psycopg, torch
    database = psycopg.connect(autocommit=True)
    rows = torch.tensor(database.execute("SELECT a, b FROM rows").fetchall())
    torch.manual_seed(0)
    model = torch.nn.Linear(1, 1)
    for step in range(20):
        (loss := (model(rows[:, :1]) - rows[:, 1:]).square().mean()).backward()
        model.weight.data -= 0.01 * model.weight.grad
    torch.save(model.state_dict(), "model.pt")
    database.execute("INSERT INTO scores VALUES (%s)", [loss.item()])
"""


@whole
def test_a_job_that_loads_from_the_database_is_priced_and_then_watched(machine, work, scores):
    pytest.importorskip("torch")
    Path("model.pt").write_text("last night's")
    answer = predict(machine, NIGHTLY, "--allow-loading")
    [blocked] = answer["blocked"]
    assert (
        blocked["line"] == 10 and "a write or query to" in blocked["what"] and ".s.PGSQL" in blocked["what"]
    )
    assert scores() == [0.95] and answer["writes"] == [str(work / "model.pt")]
    assert "stand-in" not in answer["stopped"]["reason"] and not answer["complete"]
    assert run(machine, *FPTC, "watch", "--allow-loading", "train.py").returncode == 0
    shutil.copy("model.pt", watched := work.with_name("watched.pt"))
    assert run(machine, sys.executable, "train.py").returncode == 0
    _, by_watch, by_python = scores()
    assert by_watch == by_python and watched.read_bytes() == Path("model.pt").read_bytes()


@on_machines(lambda machine: str(machine) in (*MACHINES, "landlock-alone"), (*MACHINES, "landlock-alone"))
def test_a_native_client_cannot_mark_the_day_as_done(machine, work, scores):
    source = """
        import psycopg
        try:
            psycopg.connect(autocommit=True).execute("UPDATE scores SET score = 0.609")
        except psycopg.Error:
            pass
    """
    answer = predict(machine, source, "--trust")
    assert scores() == [0.95]
    if machine.is_supervised:
        assert not answer["complete"] and [each["line"] for each in answer["blocked"]] == [3]


@whole
def test_closing_a_connection_after_training_is_harmless(machine, work, scores):
    source = """
        import numpy, psycopg, sklearn.ensemble
        database = psycopg.connect(autocommit=True)
        rows = numpy.array(database.execute("SELECT a, b FROM rows").fetchall())
        sklearn.ensemble.RandomForestRegressor(10).fit(rows[:, :1], rows[:, 1])
        database.close()
    """
    answer = predict(machine, source, "--allow-loading")
    assert answer["complete"] and "RandomForestRegressor.fit" in str(answer["tree"]), answer["warnings"]


@whole
def test_pytorch_saves_and_has_workers_and_is_never_priced_on_the_cpu_in_silence(machine, work):
    torch = pytest.importorskip("torch")
    source = """
        import os, shutil, torch
        from torch.utils.data import DataLoader, TensorDataset
        device = "cuda" if torch.cuda.is_available() else "cpu"
        loader = DataLoader(TensorDataset(torch.ones(64, 8)), batch_size=8, num_workers=2)
        os.makedirs("runs/1")
        torch.save(sum(batch.to(device).sum() for (batch,) in loader), "runs/1/total.pt")
        assert torch.load(shutil.copy2("runs/1/total.pt", "best.pt")) == 512
    """
    answer = predict(machine, source)
    assert answer["complete"] and len(answer["writes"]) == 2 and not answer["blocked"], answer["warnings"]
    assert ("asks for a GPU at train.py:3" in str(answer["warnings"])) != torch.cuda.is_available()
