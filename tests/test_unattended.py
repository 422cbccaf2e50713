"""A job that nobody watches: its events, its logs, and how it is stopped and removed."""

import json
import os
import re
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil
import pytest

from fptc_store import jobs as registry
from fptc_store.jobs import Job
from fptc_tui import track
from fptc_tui.live.watch.notices import Notice
from fptc_tui.measure import job_processes
from fptc_tui.service import notifying
from fptc_tui.ui.app import FptcApp
from tests.driving import screen_text, see, until
from tests.helpers import FPTC, TINY, fptc, start, stored_timings, wait_for
from tests.machines import without_locks

NOTIFY = "--notify", "cat >> events"
LOADS = """
    import time

    def load():
        time.sleep(float(open("delay").read()))

    load()
"""
WAITS = "import time\nprint('begun')\nopen('ready', 'w')\ntime.sleep(100)"


def script(text, name="train.py"):
    Path(name).write_text(textwrap.dedent(text))
    return name


def events(count=0):
    def lines():
        return Path("events").read_text().splitlines() if Path("events").exists() else []

    wait_for(lambda: len(lines()) >= count)
    return list(map(json.loads, lines()))


@pytest.fixture
def jobs(cli):
    return lambda *words: cli("jobs", "--json", *words).json["jobs"]


@pytest.mark.slow
def test_slower_loading_is_told_with_its_line_and_then_the_job_is_late(cli):
    def night(delay):
        Path("delay").write_text(str(delay))
        return fptc("watch", "--quiet", "--name", "nightly", "--deadline", "4s", *NOTIFY, "train.py")

    script(LOADS)
    assert [(done.returncode, done.stderr) for done in map(night, [0.3, 0.3])] == [(0, "")] * 2
    assert "line 5 of train.py" in night(2).stderr and "deadline" in night(4.1).stderr
    told = events(7)
    assert [each["event"] for each in told] == ["done", "done", "slower", "done", "late", "slower", "done"]
    assert re.search(r"line 5 of train.py, went from \d+ ms to", told[2]["message"])
    assert told[4]["job"]["late"] and told[6]["job"]["state"] == "done"
    assert cli("history", "--check", "--name", "nightly").status == 3


def test_a_failure_is_told_as_text_with_its_exception_and_a_bad_command_changes_nothing(jobs):
    script("raise ValueError('$(touch hacked) password=hunter22')")
    done = fptc(
        "watch", "--name", "`touch hacked`", "--notify", "cat >> events; echo oops; exit 5", "train.py"
    )
    [told] = events(1)
    assert (
        done.returncode == 1 and "exited with status 5. oops" in done.stderr and not Path("hacked").exists()
    )
    assert (told["event"], told["job"]["name"]) == ("failed", "`touch hacked`")
    assert jobs()[0]["cause"] == "ValueError: $(touch hacked) password=*** (at train.py:1)"


def test_a_command_that_hangs_is_killed(monkeypatch):
    monkeypatch.setattr(notifying, "COMMAND_SECONDS", 0.5)
    notice = Notice(Job("a" * 12, "n", "here", 1, 0, 1, "done"), "done")
    assert "was killed" in notifying.notify("sleep 100 & echo $! > pid; wait", notice)
    wait_for(lambda: not Path(f"/proc/{Path('pid').read_text().strip()}/cwd").exists())


@pytest.mark.slow
def test_a_command_that_hangs_is_no_child_of_the_script_and_holds_up_no_caller():
    script("import psutil; print(psutil.Process().children())")
    done = fptc(
        "watch", "--no-rehearsal", "--notify", "until [ -e go ]; do sleep 0.1; done; cat > events", "train.py"
    )
    assert (done.returncode, done.stdout, events()) == (0, "[]\n", [])
    Path("go").touch()
    assert events(1)[0]["event"] == "done"


def test_a_killed_job_is_told_as_lost_and_its_run_is_kept(cli):
    process = start("watch", *NOTIFY, script(WAITS))
    wait_for(Path("ready").exists)
    process.kill()
    assert [(each["event"], each["job"]["state"]) for each in events(1)] == [("lost", "lost")]
    assert [run["state"] for run in cli("history", "--json").json["runs"]] == ["lost"]
    process.wait()


def test_stop_ends_all_that_a_job_started_gently_first(cli, jobs, monkeypatch):
    monkeypatch.setattr(job_processes, "GRACE_SECONDS", 1)
    script("""
        import os, signal, subprocess, time
        signal.signal(signal.SIGTERM, lambda *_: open("asked", "w"))
        os.system("setsid sh -c 'echo $$ > orphan; exec sleep 100' &")
        subprocess.Popen("trap '' TERM; echo $$ > child; exec sleep 100", shell=True, env={})
        time.sleep(100)
    """)
    assert fptc("watch", "--detach", *NOTIFY, "train.py").returncode == 0
    wait_for(lambda: all(Path(name).exists() and Path(name).read_text() for name in ("orphan", "child")))
    started = [psutil.Process(int(Path(name).read_text())) for name in ("orphan", "child")]
    assert "fptc-tui stop" in cli("cancel").out and "fptc-tui stop" in cli("pause").out
    assert cli("stop", "train.py").status == 0 and Path("asked").exists()
    assert not any(map(job_processes.is_alive, started))
    assert [(job["state"], job["stopped"]) for job in jobs()] == [("failed", True)]
    assert "stopped" in cli("jobs").out and cli("stop", "train.py").status == 2 and not events()


def test_stop_leaves_a_process_that_only_has_the_jobs_number(cli, store):
    with subprocess.Popen(["sleep", "100"]) as other, store.registry.claim("a" * 12):
        store.registry.update(Job("a" * 12, "n", "here", other.pid, 0, time.time(), subject="b" * 12))
        assert cli("stop", "n").status == 1 and other.poll() is None
        other.kill()


def test_stop_only_interrupts_a_tracked_block(cli, jobs):
    source = """
        import time, fptc_tui
        try:
            with fptc_tui.track(name="block", progress=True):
                time.sleep(100)
        except KeyboardInterrupt:
            print("goes on")
    """
    with subprocess.Popen([sys.executable, "-c", textwrap.dedent(source)], stdout=subprocess.PIPE) as process:
        wait_for(jobs)
        time.sleep(0.3)
        assert cli("stop", "block").status == 0 and process.communicate()[0] == b"goes on\n"
    assert jobs()[0]["stopped"]


def test_a_named_block_keeps_its_runs_however_short_they_are(cli):
    with track(name="block"):
        pass
    with pytest.raises(KeyError), track(name="block"):
        raise KeyError("x")
    told = cli("history", "--json").json
    assert [run["state"] for run in told["runs"]] == ["done", "failed"] and "KeyError" in told["warnings"][0]


def ended(store, number, days_ago, name="n"):
    at = time.time() - days_ago * 86400
    store.registry.new_log(job_id := f"{number:012x}").close()
    store.registry.end(Job(job_id, name, "here", 1, at - 1, at, "done", 1, facts=registry.RunFacts()))


def test_jobs_are_filtered_and_pruned_and_their_runs_stay(cli, jobs, store):
    for number, (days, name) in enumerate([(40, "old"), (10, "new"), (35, "new")]):
        ended(store, number, days, name)
    asked = (
        ["--name", "new"],
        ["--since", "36d"],
        ["--since", "36d", "--name", "old"],
        ["--since", "2001-01-01"],
    )
    assert [len(jobs(*words)) for words in asked] == [2, 2, 0, 3] and cli(
        "jobs", "--since", "soon"
    ).status == 2
    assert "Would remove 2 jobs" in cli("prune", "--dry-run").out and len(jobs()) == 3
    assert "Removed 1 job " in cli("prune", "--older-than", "36d").out
    assert len(jobs()) == len(list(store.path.rglob("*.log"))) == 2
    assert len(cli("history", "--json").json["runs"]) == 3


def test_ended_jobs_and_their_logs_are_bounded_unasked(jobs, store, monkeypatch):
    monkeypatch.setattr(registry, "KEPT_JOBS", 3)
    monkeypatch.setattr(registry, "KEPT_LOG_BYTES", 250)
    for number in range(5):
        ended(store, number, 9 - number)
    store.registry.claim("f" * 12).close()
    assert [job["id"][-1] for job in jobs()] == ["4", "3", "2"]
    for number in (2, 3, 4):
        store.registry.log_of(f"{number:012x}").write_bytes(bytes(100))
        os.utime(store.registry.log_of(f"{number:012x}"), (number, number))
    store.registry.new_log("f" * 12).close()
    assert sorted(file.stem[-1] for file in store.path.rglob("*.log")) == ["3", "4", "f"]


def test_a_job_shows_only_its_own_part_of_a_shared_log(jobs):
    def run(word, mode):
        with Path("log").open(mode) as log:
            subprocess.run([*FPTC, "watch", "train.py", word], stdout=log, stderr=log, check=True)

    script("import sys; print(sys.argv[1])")
    run("first", "a")
    run("second", "a")
    assert [job["log_tail"] for job in jobs()] == [["second"], ["first"]]
    run("third " * 40, "w")
    assert [len(job["log_tail"]) for job in jobs()] == [1, 0, 0]


@pytest.mark.parametrize("buffering", ["", "1"])
def test_our_lines_never_split_one_of_the_scripts(buffering):
    script("""
        import time
        for step in range(2):
            print("x" * 9000, end="")
            time.sleep(0.7)
            print(" ended")
        print("last", end="")
    """)
    line, environment = [*FPTC, "watch", "--deadline", "1ms", "train.py"], {"PYTHONUNBUFFERED": buffering}
    said = subprocess.check_output(line, stderr=subprocess.STDOUT, env=os.environ | environment, text=True)
    own = [line for line in said.splitlines() if not line.startswith("fptc-tui: ")]
    assert own == ["x" * 9000 + " ended"] * 2 + ["last"] and "missed its deadline" in said


def test_a_projects_defaults_hold_from_any_folder_and_flags_win(cli, jobs):
    Path("project").mkdir()
    settings = (
        '[tool.fptc-tui]\nname = "nightly"\ndeadline = "2h"\nnotify = "cat >> events"\npartition = "big"\n'
    )
    (file := Path("project/pyproject.toml")).write_text(settings)
    fptc("watch", name := script("", "project/train.py"))
    fptc("watch", "--name", "other", "--notify", "", name)
    assert [(job["name"], job["deadline"]) for job in jobs()] == [("other", 7200), ("nightly", 7200)]
    assert len(events(1)) == 1
    for wrong, said in [
        ("dedline = 1", "Did you mean"),
        ("deadline = 'soon'", "'soon'"),
        ("name = [", "be read"),
    ]:
        file.write_text(f"[tool.fptc-tui]\n{wrong}")
        refused = cli("watch", name)
        assert refused.status == 2 and said in refused.err and "pyproject.toml" in refused.err


@pytest.mark.slow
def test_the_store_works_where_there_are_no_locks(store):
    def there(*words):
        return subprocess.run(
            [*FPTC, *words], preexec_fn=without_locks, check=True, capture_output=True
        ).stdout

    def states():
        return [(job["state"], job["stopped"]) for job in json.loads(there("jobs", "--json"))["jobs"]]

    assert fptc("calibrate", *TINY, "--model", "forest", "--rounds", 1).returncode == 0
    there("calibrate", *TINY, "--model", "forest", "--rounds", "2")
    assert (
        len(stored_timings(store)) == 18
        and json.loads(there("report", "--json"))["calibrations"][0]["complete"]
    )
    there("watch", "--detach", script(WAITS))
    assert states() == [("running", False)]
    there("stop", "train.py")
    assert states() == [("failed", True)]


@pytest.mark.slow
async def test_the_jobs_tab_follows_a_log_stops_runs_again_filters_and_deletes(store, jobs):
    ended(store, 1, 1, "[b]other")
    script("import time\nfor step in range(2000):\n    print('step', step, end='.\\n')\n    time.sleep(0.05)")
    assert fptc("watch", "--detach", "--deadline", "1h", "train.py", "a b").returncode == 0
    async with FptcApp(store).run_test(size=(80, 24)) as pilot:
        await pilot.press("2")
        await see(pilot, "s Stop")
        await pilot.press("l")
        await until(pilot, lambda: re.search(r"step [5-9]\d\.|step \d{3}", screen_text(pilot.app)))
        await pilot.press("home")
        await see(pilot, "step 0.")
        await pilot.press("escape", "s")
        await see(pilot, "Stop it?")
        await pilot.press("y")
        await see(pilot, "train.py: stopped after")
        await pilot.press("r")
        await see(pilot, "train.py 'a b'")
        await pilot.press("y")
        await see(pilot, "running")
        await pilot.press("slash", *"OTHER", "enter")
        await until(pilot, lambda: "train.py" not in screen_text(pilot.app).partition("Starting")[0])
        await pilot.press("d")
        await see(pilot, "Delete?")
        await pilot.press("y")
        await see(pilot, "No job matches")
        await pilot.press("escape", "3")
        await see(pilot, "usual")
    assert [(job["name"], job["deadline"]) for job in jobs()] == [("train.py", 3600)] * 2


def test_a_script_that_ends_by_os_exit_is_done_and_its_buffers_stay_unwritten(jobs):
    done = fptc("watch", "--quiet", *NOTIFY, script("import os\nprint('buffered')\nos._exit(0)"))
    bare = subprocess.run([sys.executable, "train.py"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, bare.stdout, "")
    assert [each["event"] for each in events(1)] == [job["state"] for job in jobs()] == ["done"]
