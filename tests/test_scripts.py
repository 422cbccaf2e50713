"""A rehearsed script harms nothing, and its answer says how far it got."""

import json
import socket
import sqlite3
import subprocess
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fptc_tui.instrument.script import Script
from fptc_tui.predict import rehearsing
from tests.helpers import FPTC, ROOT, contents, needs_sandbox, on_machines, run_python

START = """\
import os, subprocess, sys, time
from sklearn import datasets, ensemble
X, y = datasets.load_digits(return_X_y=True)
model = ensemble.RandomForestClassifier(30).fit(X, y)
"""
OLD = "model.joblib", "booster.txt", "booster.json", "table.parquet", "stale.txt"


@pytest.fixture
def rehearsed(cli):
    """Gives the JSON for the lines that follow START, once it has checked that every file is as it was."""
    for name in OLD:
        Path(name).write_text("last night's")
    with sqlite3.connect("runs.db") as database:
        database.executescript("CREATE TABLE runs (score); INSERT INTO runs VALUES (1)")

    def run(lines, *words):
        Path("train.py").write_text(START + textwrap.dedent(lines).lstrip("\n"))
        before = contents()
        outcome = cli("predict", "--script", "train.py", "--json", "--no-save", *words)
        assert contents() == before
        return outcome.json

    return run


@needs_sandbox
def test_the_usual_ways_of_saving_run_to_the_end_and_are_listed(rehearsed):
    answer = rehearsed(
        """
        import joblib, lightgbm, pandas, polars, sqlite3, xgboost
        assert sys.argv[1:] == ["--json", "a b"] and __name__ == "__main__"
        os.chdir(os.path.dirname(__file__))
        joblib.dump(model, "model.joblib")
        joblib.load("model.joblib").predict(X)
        lightgbm.LGBMClassifier(n_jobs=1).fit(X, y > 4).booster_.save_model("booster.txt")
        lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, y > 4), 2, init_model="booster.txt")
        xgboost.XGBRegressor(n_jobs=1).fit(X, y).save_model(os.path.abspath("booster.json"))
        pandas.DataFrame({"y": y}).to_parquet("table.parquet")
        assert len(pandas.read_parquet("table.parquet")) == len(y)
        os.makedirs("new/folder")
        polars.read_parquet("table.parquet").write_csv("new/folder/table.csv")
        with sqlite3.connect("runs.db") as database:
            database.execute("INSERT INTO runs VALUES (2)")
            assert len(database.execute("SELECT * FROM runs").fetchall()) == 2
        os.rename("stale.txt", "aside"), os.remove("aside")
        time.sleep(0.5)
        sys.exit(0)
        """,
        *("--deadline", "1h", "--", "--json", "a b"),
    )
    assert answer["complete"] and answer["meets_deadline"] and answer["stopped"] is None, answer["warnings"]
    assert answer["writes"] == sorted(
        str(Path(name).absolute()) for name in (*OLD, "runs.db", "new/folder/table.csv")
    )
    lines = {branch["line"]: branch for branch in answer["tree"]}
    assert lines[4]["name"] == "RandomForestClassifier.fit" and lines[9]["name"].endswith(".predict")
    assert lines[21]["name"] == "time.sleep(0.5)" and answer["peak_bytes"] > 50e6


@pytest.mark.slow
@needs_sandbox
@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("subprocess.run(['cp', 'absent', 'model.joblib'], check=True)", "CalledProcessError"),
        ("open('absent.csv')", "absent.csv"),
        ("assert (model.predict(X) == y).all()", "stand-ins"),
        ("input()", "waits for input"),
        ("__import__('argparse').ArgumentParser().error('no --data')", "no --data"),
        ("os.abort()", "SIGABRT"),
    ],
)
def test_a_script_that_stops_early_is_priced_so_far_and_meets_no_deadline(rehearsed, line, reason):
    answer = rehearsed(line, "--deadline", "10h")
    assert not answer["complete"] and not answer["meets_deadline"] and reason in answer["stopped"]["reason"]
    assert "RandomForestClassifier.fit" in [branch["name"] for branch in answer["tree"]]
    assert ("stand-in" in answer["stopped"]["reason"]) == (reason == "stand-ins")
    assert reason == "SIGABRT" or answer["stopped"]["line"] == 5


@needs_sandbox
@pytest.mark.parametrize(
    "endless",
    ["while True: model.fit(X, y)", "while True:\n  try: time.sleep(9)\n  except: pass"],
    ids=["fits", "deaf"],
)
@pytest.mark.slow
def test_an_endless_script_ends_at_the_default_limit(rehearsed, monkeypatch, endless):
    monkeypatch.setattr(rehearsing, "REHEARSAL_LIMIT_SECONDS", 10)  # of which its imports take a part
    answer = rehearsed(endless)
    assert not answer["complete"] and "time limit" in answer["warnings"][0] and answer["stopped"]["line"] >= 5


@needs_sandbox
@pytest.mark.slow
def test_tcp_is_denied_unless_it_is_allowed_and_files_even_then(rehearsed):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        lines = f"__import__('socket').create_connection({server.getsockname()}); os.system('rm stale.txt')"
        assert "blocked a connection to 127.0.0.1" in rehearsed(lines)["stopped"]["reason"]
        with pytest.raises(BlockingIOError):
            server.accept()
        assert rehearsed(lines, "--allow-network")["complete"]
        server.accept()[0].close()


@needs_sandbox
def test_all_that_was_blocked_and_swallowed_is_listed_with_its_line_and_remedy(rehearsed):
    with socket.create_server(("127.0.0.1", 0)) as server:
        answer = rehearsed(
            f"""
            import contextlib, multiprocessing, socket, sqlite3
            socket.socket().connect_ex({server.getsockname()})
            subprocess.run([sys.executable, "-c", "raise SystemExit(3)", "--token", "hunter22"])
            rows = [line for line in sys.stdin]
            subprocess.Popen(["sleep", "60"])
            (failing := multiprocessing.Process(target=os._exit, args=[4], name="fold")).start()
            os.system("exit 5")
            socket.socket(type=socket.SOCK_DGRAM).sendto(b"score", {server.getsockname()})
            subprocess.run(["grep", "-q", "no such words", os.devnull])
            (stopped := subprocess.Popen(["sleep", "60"])).kill()
            __import__("ctypes").PyDLL(None).mkdir(b"/proc/with the lock held", 0o700)
            """,
            "--deadline=1h",
        )
    assert not (answer["complete"] or answer["meets_deadline"] or answer["stopped"])
    found = {each["line"]: each for each in answer["blocked"]}
    expected = {
        6: "a connection to 127.0.0.1",
        7: "--token ***`, which exited with status 3",
        8: "standard input",
    }
    expected |= {9: "`sleep 60`, still running", 10: "`fold`, which exited with status 4", 11: "`exit 5`"}
    expected |= {12: "a message to 127.0.0.1", 13: "`grep", 15: "a write to /proc/with"}
    assert found.keys() == expected.keys() and all(
        expected[n] in found[n]["what"].replace("'", "") for n in found
    )
    assert [line for line, each in found.items() if each["harmless"]] == [12, 13]
    assert "train.py:6" in answer["warnings"][0] and "--allow-loading" in answer["warnings"][0]
    assert answer["sandbox"] in ("namespaces", "landlock") and "hunter22" not in str(answer)


@needs_sandbox
@pytest.mark.slow
def test_what_python_waits_for_at_exit_is_part_of_the_run(rehearsed):
    answer = rehearsed(
        """
        import atexit, concurrent.futures, multiprocessing, socket
        def later(name):
            time.sleep(0.3), open(name, "w").close()
        multiprocessing.Process(target=later, args=["by a process"]).start()
        multiprocessing.Process(target=time.sleep, args=[60], daemon=True).start()
        concurrent.futures.ThreadPoolExecutor().submit(later, "by a pool")
        atexit.register(later, "at exit")
        socket.socket(type=socket.SOCK_DGRAM).sendto(b"score", ("127.0.0.1", 9))
        sys.exit()
        """
    )
    assert answer["complete"] and [each["harmless"] for each in answer["blocked"]] == [True]
    assert [Path(path).name for path in answer["writes"]] == ["at exit", "by a pool", "by a process"]


@needs_sandbox
@pytest.mark.slow
def test_the_end_of_standard_error_is_shown_on_a_stop_and_all_output_when_asked(cli):
    Path("statistics.py").write_text("def fail(): 1 / 0")
    Path("train.py").write_text(
        "import statistics, sys\nprint('loaded', sys.argv[2])\n"
        "for n in range(30): print(n, sys.argv[2], file=sys.stderr)\nstatistics.fail()"
    )
    quiet, shown = (
        cli("predict", "--script=train.py", "--json", *more, "--", "--password", "hunter22")
        for more in ([], ["--show-output"])
    )
    assert (
        quiet.json["stopped"]["stderr"] == [f"{n} ***" for n in range(20, 30)] and "loaded" not in quiet.err
    )
    assert (
        "standard error ends:\n  20 ***" in quiet.err
        and "ZeroDivisionError" in quiet.json["stopped"]["reason"]
    )
    assert shown.err.startswith("loaded ***\n0 ***\n1 ***") and "Traceback" in shown.err
    assert "fptc_tui" not in shown.err and "hunter22" not in quiet.err + shown.err + shown.out


@needs_sandbox
@pytest.mark.slow
def test_loading_ends_at_the_first_stand_in_or_the_answer_says_that_it_never_did(cli):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; line = socket.create_connection({server.getsockname()})\n"
        Path("train.py").write_text(f"{connect}line.send(b'load')\n{START}line.send(b'score'), line.recv(1)")
        answer = cli("predict", "--script=train.py", "--json", "--allow-loading").json
        with server.accept()[0] as line:
            assert line.makefile().read() == "load"
        assert not answer["complete"] and [each["line"] for each in answer["blocked"]] == [7]
        Path("train.py").write_text(connect)
        assert "stayed open" in cli("predict", "--script=train.py", "--allow-loading").err


@on_machines(
    lambda machine: machine.unprivileged or machine.kernel == "bare", usual=["container-user", "bare"]
)
@pytest.mark.slow
def test_a_partial_sandbox_needs_trust_and_a_whole_one_does_not(machine, work):
    Path("train.py").write_text(
        START + "import joblib; joblib.dump(model, 'model.pkl.bz2'); print('trained')"
    )
    Path("model.pkl.bz2").write_text("last night's")
    machine.give(work)

    def fptc(*words):
        return subprocess.run(machine.command(*FPTC, *words), capture_output=True, text=True)

    checked = json.loads(fptc("doctor", "--json").stdout)
    assert (checked["sandbox"], not checked["unprotected"]) == (machine.sandbox, machine.is_whole)
    answer = json.loads(
        fptc("predict", "--script=train.py", "--json", *[] if machine.is_whole else ["--trust"]).stdout
    )
    assert answer["complete"] and answer["writes"] == [str(work / "model.pkl.bz2")]
    assert answer["sandbox"] == machine.sandbox and Path("model.pkl.bz2").read_text() == "last night's"
    assert ("Unprotected" in str(answer["warnings"])) != machine.is_whole
    if not machine.is_whole:
        refused, watched = fptc("predict", "--script=train.py"), fptc("watch", "train.py")
        assert refused.returncode == 2 and len(refused.stderr.splitlines()) == 1
        assert all(
            checked["unprotected"][0] in run.stderr and "--trust" in run.stderr for run in (refused, watched)
        )
        assert (watched.returncode, watched.stdout) == (0, "trained\n")


@on_machines(lambda machine: str(machine) == "bare")
@pytest.mark.slow
def test_python_asks_for_trust_in_its_own_words(machine):
    source = "import fptc_tui\ntry: fptc_tui.rehearse(dict)\nexcept ValueError as error: print(error)"
    assert run_python(source, machine).endswith("pass trust=True.\n")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--script absent.py", "no script"),
        ("--script .", "no script"),
        ("--script run.sh", "the one that it runs"),
        ("--script broken.py", "line 2"),
        ("--script broken.py --model forest", "--model does not go with"),
        ("--script broken.py --rows 5", "after `--`"),
        ("sklearn:iris --model forest --trust", "is for --script"),
        ("sklearn:iris", "Missing option"),
        ("sklearn:iris sklearn:wine --model forest", "extra argument"),
    ],
)
def test_bad_questions_name_the_cause(cli, words, cause):
    Path("broken.py").write_text("\nprint 5")
    outcome = cli("predict", *words.split())
    assert outcome.status == 2 and cause in outcome.err


@needs_sandbox
@pytest.mark.slow
def test_the_example_is_priced_and_last_nights_model_stays(cli):
    random, rows = np.random.default_rng(0), 2000
    words = {name: random.choice(list("abcd"), rows) for name in ("carrier", "origin", "dest", "tailnum")}
    numbers = {"distance": random.random(rows), "target": random.integers(2, size=rows)}
    pd.DataFrame(words | numbers | {"time_hour": "2013-01-01T10:00:00Z"}).to_csv("flights.csv", index=False)
    Path("models").mkdir()
    Path("models/delays.joblib").write_text("last night's")
    said = cli("predict", "--script", ROOT / "examples" / "train_flights.py", "--", "flights.csv").out
    assert (
        said.startswith("About ") and "25 × LGBMClassifier.fit" in said and "  models/delays.joblib" in said
    )
    assert Path("models/delays.joblib").read_text() == "last night's"


@on_machines(lambda machine: machine.unprivileged or machine.kernel == "new", usual=["new-user"])
def test_joblib_has_its_workers_in_the_sandbox(machine, work):
    Path("train.py").write_text(
        "import joblib, time\n"
        "assert joblib.effective_n_jobs(2) == 2\n"
        "joblib.Parallel(2)(joblib.delayed(time.sleep)(0.01) for _ in range(4))\n"
    )
    machine.give(work)
    words = machine.command(
        *FPTC, "predict", "--script=train.py", "--trust", "--json", "--no-save", "--cores=2"
    )
    answer = json.loads(subprocess.check_output(words))
    assert (answer["stopped"], answer["cores"]) == (None, 2)


def test_an_argument_may_name_a_path_that_has_an_equals_sign():
    (folder := Path("data/year=2024")).mkdir(parents=True)
    (folder / "x.csv").write_bytes(bytes(1000))
    script = Script("train.py", ("data/year=2024/x.csv", "--data=data/year=2024/x.csv", "rate=0.1"))
    assert script.input_sizes() == [10, 10, 0]
    assert script.folders()[1:3] == (str(folder.absolute()),) * 2
