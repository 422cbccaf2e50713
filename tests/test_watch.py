"""`watch` and `jobs`, on real scripts."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from fptc_store.jobs import Job
from tests.helpers import FPTC, fptc, needs_root, needs_sandbox, our_processes, start, wait_for

WAITS = """
    import os, time
    print("begun")
    while not os.path.exists("go"):
        time.sleep(0.02)
"""


def script(text, name="train.py"):
    Path(name).write_text(textwrap.dedent(text))
    return name


@pytest.fixture
def jobs(cli):
    return lambda *words: cli("jobs", "--json", *words).json["jobs"]


ENDINGS = ["pass", "sys.exit(7)", "sys.exit('no')", "1 / 0", "raise KeyboardInterrupt", "os._exit(9)"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_script_runs_as_python_would_run_it(jobs, ending):
    script("answer = 42", "statistics.py")
    script(f"""
        import atexit, os, statistics, sys, threading
        [thread.join() for thread in threading.enumerate()[1:]]
        atexit.register(lambda: print("last", sys.modules["__main__"].statistics.answer))
        print(__name__, sys.argv, sys.path[0], __file__, input(), statistics.answer, flush=True)
        os.write(2, b"native\\n")
        {ending}
    """)
    words = ["train.py", "--name", "--", "-h", "a b", os.fsdecode(b"\xff")]
    plain, watched = (
        subprocess.run([*line, *words], input=b"typed\n", capture_output=True)
        for line in ([sys.executable], [*FPTC, "watch"])
    )
    assert (watched.returncode, watched.stdout) == (plain.returncode, plain.stdout)
    assert re.sub(rb"fptc-tui: .*\n", b"", watched.stderr) == plain.stderr
    assert [job["state"] for job in jobs()] == ["done" if ending == "pass" else "failed"]


def test_signals_are_the_scripts_and_a_killed_job_is_lost_though_its_child_lives(jobs, cli):
    script("""
        import os, signal, time
        signal.signal(signal.SIGTERM, lambda *_: open("heard", "w").close())
        if os.fork():
            open("ready", "w").close()
        time.sleep(100)
    """)
    process = start("watch", "--name", "[b]\x1b", "train.py")
    wait_for(Path("ready").exists)
    process.terminate()
    wait_for(Path("heard").exists)
    assert [(job["state"], job["pid"], job["remaining"]) for job in jobs()] == [
        ("running", process.pid, None)
    ]
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert [job["state"] for job in jobs()] == ["lost"] and r"[b]\x1b" in cli("jobs").out
    assert fptc("watch", script("", "next.py")).returncode == 0
    assert [job["state"] for job in jobs()] == ["done", "lost"]


def test_a_detached_script_has_a_log_and_the_store_does_not_grow_as_it_ticks(jobs, cli, store):
    assert fptc("watch", "--detach", "--deadline", "1ms", script(WAITS)).returncode == 0

    def files():
        return sorted(path for path in store.path.rglob("*") if not path.name.endswith(".tmp"))

    wait_for(lambda: all(words in str(jobs()[0]["log_tail"]) for words in ("begun", "missed")))
    before, [first] = files(), jobs()
    wait_for(lambda: jobs()[0]["updated"] > first["updated"])
    assert files() == before and first["memory_bytes"] > 1e6
    assert (
        "begun" in cli("jobs", first["id"][:6]).out and "missed its deadline" in cli("jobs", "train.py").out
    )
    Path("go").touch()
    wait_for(lambda: jobs()[0]["state"] == "done")
    assert cli("jobs", "nothing").status == 2


TRAINS = """
    import os, pickle, lightgbm, optuna
    from sklearn.base import BaseEstimator
    from sklearn.datasets import load_wine
    from sklearn.ensemble import RandomForestClassifier as Forest
    from sklearn.model_selection import cross_val_score
    from fptc_tui import estimate, track

    class Own(BaseEstimator):
        def fit(self, X, y):
            return self

    X, y = load_wine(return_X_y=True)
    print(cross_val_score(Forest(5, random_state=0), X, y, cv=3))
    for trees in (3, 4):
        forest = Forest(trees, random_state=0).fit(X, y)
    optuna.create_study().optimize(lambda trial: Forest(2).fit(X, y).score(X, y), n_trials=3)
    lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, y), 5)
    with track(own := Own(), X, y, name="its own"):
        own.fit(X, y)
    with open("model", "ab") as file:
        pickle.dump((forest, own), file)
"""


@pytest.mark.slow
def test_a_script_is_rehearsed_once_and_its_fits_are_recorded_and_unchanged(jobs, cli):
    first = fptc("watch", "--trust", script(TRAINS))
    once = Path("model").read_bytes()
    second = fptc("watch", "train.py")
    plain = subprocess.run([sys.executable, "train.py"], capture_output=True, text=True)
    assert first.stdout == second.stdout == plain.stdout and Path("model").read_bytes() == 3 * once
    assert (
        "Rehearsing" in first.stderr
        and "without it" not in first.stderr
        and "Rehearsing" not in second.stderr
    )
    assert [step["name"] for step in jobs()[0]["steps"]] == [
        "train.py:14 cross_val_score",
        "train.py:16 2 × RandomForestClassifier.fit",
        "train.py:17 optimize",
        "train.py:18 lightgbm.train",
        "train.py:20 Own.fit",
    ]
    names = [fit["name"] for fit in cli("history", "--json").json["fits"]]
    assert names == ["train.py", "train.py", "its own"] * 2 + ["its own"]


@pytest.mark.slow
def test_it_runs_with_no_outline_and_no_store(store):
    store.path.write_text("a file where the folder should be")
    script("""
        from sklearn.dummy import DummyRegressor
        DummyRegressor().fit([[0]], [int(input())])
        print("fitted")
    """)
    done = fptc("watch", "--trust", "train.py", input="1\n")
    assert (done.returncode, done.stdout) == (0, "fitted\n")
    assert all(words in done.stderr for words in ("not be listed", "waits for input", "not recorded"))


def test_a_missing_or_broken_script_is_refused(cli):
    assert [cli("watch", name).status for name in ("none.py", script("def"))] == [2, 2]


def test_only_the_latest_ended_jobs_are_read_and_a_damaged_one_is_passed_over(jobs, store):
    store.registry.claim("0" * 12).close()
    for i in range(50):
        store.registry.end(Job(f"{i:012x}", f"job {i}", "here", 1, i, i + 1.0, "done"))
    max(store.path.rglob("ended/*")).write_text('{"id": ')
    assert [job["name"] for job in jobs("--limit", 3)] == ["job 48", "job 47"] and len(jobs()) == 19


def test_a_silent_job_is_counted_down_by_its_reader_and_then_overdue(jobs, store):
    with store.registry.claim("a" * 12):
        for age, expected in ((60, (pytest.approx(40, abs=20), False)), (300, (None, True))):
            store.registry.update(
                Job("a" * 12, "n", "here", 1, 0, time.time() - age, "running", 5, 100, 80, 150)
            )
            assert [(job["remaining"], job["overdue"]) for job in jobs()] == [expected]


@needs_sandbox
def test_an_interrupt_during_the_rehearsal_ends_it_quietly(jobs):
    script("import numpy, time; time.sleep(100)")
    process = start("watch", "train.py", stderr=subprocess.PIPE, start_new_session=True)
    wait_for(lambda: our_processes(Path.cwd(), "fptc_tui.live.watch.rehearse"))
    os.killpg(process.pid, signal.SIGINT)
    assert b"Traceback" not in process.communicate()[1] and process.returncode == 130
    assert [(job["state"], job["exit_status"]) for job in jobs()] == [("failed", 130)]


@needs_root
def test_on_a_full_disk_a_detached_job_says_why_it_failed_and_the_next_is_not_started(store):
    script("while True: print(1000 * 'epoch ')")
    store.path.mkdir()
    command = shlex.join(FPTC)
    steps = f"""
        mount -t tmpfs -o size=1m tmpfs "$FPTC_STORE" && {command} watch --detach train.py >&2
        until {command} jobs train.py | grep -q failed; do sleep 0.1; done; {command} jobs train.py | head -2
        cat /dev/zero >"$FPTC_STORE/filler"; {command} watch --detach train.py 2>&1
    """
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-c", steps], capture_output=True, text=True, timeout=60
    )
    failed, cause, refusal = done.stdout.splitlines()
    assert (
        "failed" in failed and "disk is full" in cause and "disk is full" in refusal and done.returncode == 1
    )


@pytest.mark.slow
def test_the_time_left_is_that_of_the_fits_to_come(jobs, store):
    name = script("""
        import os, time
        from sklearn.base import BaseEstimator
        class Gate(BaseEstimator):
            def fit(self, name):
                while not os.path.exists(name):
                    time.sleep(0.01)
        Gate().fit("first")
        Gate().fit("second")
    """)
    for gate in ("first", "second"):
        Path(gate).touch()
    assert fptc("watch", "--no-rehearsal", name).returncode == 0
    # As if its two fits had taken 1,000 s and 10 s.
    [file] = store.path.glob("outlines/*/*.json")
    outline = json.loads(file.read_text()) | {"seconds": 1010}
    for part, seconds in zip(outline["parts"].values(), (1000, 10), strict=True):
        part |= {"seconds": seconds, "runs": [seconds]}
    file.write_text(json.dumps(outline))
    for gate in ("first", "second"):
        Path(gate).unlink()
    assert fptc("watch", "--detach", "--no-rehearsal", name).returncode == 0

    def during(line):
        return wait_for(
            lambda: next((j for j in jobs() if j["current"] == f"train.py:{line} Gate.fit"), None)
        )

    first = during(8)
    assert [step["state"] for step in first["steps"]] == ["running", "waiting"] and 900 < first[
        "remaining"
    ] < 1100
    Path("first").touch()
    second = during(9)
    assert [step["state"] for step in second["steps"]] == ["done", "running"] and (
        second["remaining"] or 0
    ) < 15
    Path("second").touch()
