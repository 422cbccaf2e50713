"""`submit`, on a real Slurm."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from fptc_tui.report.jobs import current_jobs
from fptc_tui.slurm import following
from fptc_tui.ui.app import FptcApp
from tests.driving import fill, see, until
from tests.helpers import TINY, fptc, start, wait_for

pytestmark = pytest.mark.slurm
TRAIN = """
import pathlib, time
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
RandomForestClassifier(600).fit(*load_wine(return_X_y=True))
pathlib.Path("model").write_text("saved")
time.sleep(4)
"""
ODD = "a 'b\" $(touch hacked) `touch hacked` %j \\ #\n#SBATCH --hold\r\n"


def at_once(source, *more, partition="big"):
    Path("job.py").write_text(source)
    return (
        "submit",
        "--partition",
        partition,
        "--no-rehearsal",
        "--time",
        "5",
        "--mem",
        "300M",
        *more,
        "job.py",
    )


def latest(cli):
    return cli("jobs", "--json").json["jobs"][0]


def test_a_module_is_priced_on_a_node_and_queued(cluster, cli):
    Path("shop").mkdir()
    Path("shop/train.py").write_text("import sys; open('model', 'w').write(f'{__package__} {sys.argv[1:]}')")
    assert (
        cli("submit", "--partition=small", "--trust", "--wait", "-m", "shop.train", "--name", "x").status == 0
    )
    assert Path("model").read_text() == "shop ['--name', 'x']" and latest(cli)["name"] == "shop.train"


async def test_the_workbench_submits_the_script_of_an_answer(cluster, store, cli):
    Path("job.py").write_text("open('model', 'w')")
    assert cli("predict", "--script", "job.py", "--trust").status == 0
    async with FptcApp(store).run_test(size=(80, 24)) as pilot:
        await until(pilot, lambda: pilot.app.core.partitions)
        await pilot.press("1")
        await see(pilot, "u Submit")
        await pilot.press("u")
        await see(pilot, "● small")
        await pilot.press("right")
        await fill(pilot, time="5m", mem="300M", options="--no-rehearsal")
        await pilot.press("enter")
        await see(pilot, "on big (b1) asked for 5m 00s")
        await see(pilot, "job.py: done")
    assert Path("model").exists()


async def test_a_script_is_priced_queued_watched_and_learned_from(cluster, store, cli):
    Path("train.py").write_text(TRAIN)
    words = "submit", "--partition", "big", "--trust"
    queued = cli(*words, "--sbatch", "hold", "train.py")
    job = latest(cli)
    assert queued.status == 0 and (job["state"], job["allocation"]["cores"]) == ("queued", 1)
    assert not Path("model").exists()
    async with FptcApp(store).run_test(size=(80, 24)) as pilot:
        await pilot.press("2")
        await see(pilot, "it is held")
        cluster.run("scontrol", "release", job["slurm_id"])
        await see(pilot, " left (")
        await see(pilot, "% of the memory")
    ended = latest(cli)
    assert Path("model").read_text() == "saved" and (ended["id"], ended["state"]) == (job["id"], "done")
    wait_for(lambda: not cluster.jobs())
    script = cli("submit", "--partition", "big", "--no-rehearsal", "--dry-run", "train.py").out
    assert f"--mem={-int(-(1.25 * ended['peak_bytes'] + 50e6) // 2**20)}M" in script and not cluster.jobs()


def test_an_earlier_look_at_the_queue_does_not_hide_that_a_job_has_begun(cluster, store, cli, monkeypatch):
    monkeypatch.setenv("FPTC_QUEUE_INTERVAL", "1h")
    assert cli(*at_once("import time\ntime.sleep(100)", "--sbatch", "hold")).status == 0
    [waiting] = current_jobs(store, look=(look := following.Look()))
    cluster.run("scontrol", "release", waiting.slurm_id)
    wait_for(lambda: store.slurm_registry.find(waiting.id))
    assert [job.state for job in (waiting, *current_jobs(store, look=look))] == ["queued", "running"]


def test_names_paths_and_arguments_stay_text(cluster, tmp_path, monkeypatch):
    (home := tmp_path / ODD).mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a 'cache' $(touch hacked)"))
    monkeypatch.setenv("SBATCH_PARTITION", "small")
    (home / f"{ODD}.py").write_text("import json, sys\njson.dump(sys.argv, open('said', 'w'))\nsys.exit(7)")
    arguments = [ODD, "--wait", "", os.fsdecode(b"\xff"), "é"]
    options = "--partition", "big", "--time", "1", "--trust", "--wait", "--store", home / "store"
    done = fptc("submit", *options, "--sbatch", "comment=a 'b\" \\ #c", f"{ODD}.py", *arguments, cwd=home)
    assert done.returncode == 7, done.stderr
    assert json.loads((home / "said").read_text()) == [f"{ODD}.py", *arguments]
    assert not list(tmp_path.rglob("hacked"))
    told = cluster.run("squeue", "-h", "--states=all", "--sort=-i", "-o", "%P|%k|%j").splitlines()[0]
    assert told == "big|a 'b\" \\ #c|" + ODD.replace("\n", "\\n").replace("\r", "\\r") + ".py"


def test_a_secret_reaches_the_script_and_neither_the_store_nor_a_printed_batch_script(cluster, store, cli):
    words = at_once("import sys; open('said', 'w').write(sys.argv[2])")
    dry = cli(words[0], "--dry-run", *words[1:], "--password", "hunter22")
    assert "hunter22" not in dry.out + dry.err and "FPTC_SECRET_1" in dry.err
    subprocess.run(["bash", "-c", dry.out], env=os.environ | {"FPTC_SECRET_1": "by hand"}, check=True)
    assert Path("said").read_text() == "by hand"
    assert fptc(words[0], "--wait", *words[1:], "--password", "hunter22").returncode == 0
    assert Path("said").read_text() == "hunter22"
    assert not [path for path in store.path.rglob("*") if path.is_file() and b"hunter22" in path.read_bytes()]


def test_nothing_is_rehearsed_or_queued_unasked_behind_a_partial_sandbox(cluster, cli, monkeypatch):
    # As on a processor whose system calls we do not know.
    (site := Path("site").absolute()).mkdir()
    (site / "sitecustomize.py").write_text("from fptc_tui.sandbox import seccomp; seccomp.AUDIT_ARCH = 0")
    monkeypatch.setenv("PYTHONPATH", str(site))
    Path("job.py").write_text("")
    refused = fptc("submit", "--partition", "big", "job.py")
    assert refused.returncode == 2 and "--trust" in refused.stderr
    assert not cli("jobs", "--json").json["jobs"]


def test_what_has_no_limit_or_does_not_fit_is_not_queued(cluster, cli):
    Path("asks.py").write_text("input()")
    unknown = cli("submit", "--partition", "small", "--trust", "asks.py")
    assert unknown.status == 2 and "incomplete" in unknown.err and "--time" in unknown.err
    Path("long.py").write_text(TRAIN.replace("600", "2_000_000"))
    long = cli("submit", "--partition", "small", "--trust", "--mem", "1G", "--budget", "20s", "long.py")
    assert long.status == 2 and "the time limit there is 10m" in long.err
    for more in (["--time", "30"], ["--cores", "2"], ["--mem", "5G"]):
        refused = cli("submit", "--partition", "small", *more, "asks.py")
        assert refused.status == 2 and "It would fit 'big'" in refused.err
    assert "No partition would" in cli("submit", "--partition", "small", "--cores", 99, "asks.py").err
    assert not cli("jobs", "--json").json["jobs"]
    wait_for(lambda: not cluster.jobs())


def test_a_death_by_memory_is_named_and_doubles_the_next_limit(cluster, cli):
    source = "import time\nheld = b'x' * 500_000_000\ntime.sleep(60)"
    died = cli(*at_once(source, "--wait"))
    assert died.status == 1 and "ran out of the memory" in died.out
    again = cli("submit", "--partition", "big", "--no-rehearsal", "--time", 5, "--dry-run", "job.py")
    assert int(again.out.partition("--mem=")[2].partition("M")[0]) >= 600


def test_the_time_limit_is_named_and_a_study_goes_on_past_it(cluster, store, cli):
    study = start(
        "calibrate", *TINY, "--rounds", 5000, "--partition", "small", stderr=subprocess.PIPE, text=True
    )
    cli(*at_once("import time\ntime.sleep(300)"))
    wait_for(lambda: cluster.jobs("%T") == ["RUNNING"] * 2 and store.hosts())
    for job in (first := cluster.jobs()):
        cluster.run("scontrol", "update", f"JobId={job}", "EndTime=now+1")
    wait_for(lambda: set(cluster.jobs()) - set(first), 120)
    study.send_signal(signal.SIGINT)
    assert "reached its time limit" in study.communicate()[1]
    [job] = wait_for(lambda: [each for each in cli("jobs", "job.py", "--json").json["jobs"] if each["cause"]])
    assert (job["state"], job["cause"]) == ("failed", "The job reached its time limit.")


def test_a_failed_node_and_ctrl_c_end_the_wait_and_a_hang_up_leaves_the_job(cluster, cli):
    def running():
        process = start(*at_once("import time\ntime.sleep(300)", "--wait"), stdout=subprocess.PIPE, text=True)
        wait_for(
            lambda: any(
                job["state"] == "running" and job["pid"] for job in cli("jobs", "--json").json["jobs"]
            )
        )
        return process

    (process := running()).send_signal(signal.SIGINT)
    assert process.wait() == 130
    wait_for(lambda: not cluster.jobs())
    assert latest(cli)["stopped"]
    (process := running()).send_signal(signal.SIGHUP)
    assert process.wait() == -signal.SIGHUP and cluster.jobs("%T") == ["RUNNING"]
    cluster.clear()
    process = running()
    cluster.run("scontrol", "update", "NodeName=b1", "State=DOWN", "Reason=test")
    assert "its node failed" in process.communicate()[0] and process.returncode == 1
    assert latest(cli)["state"] == "lost" and not cluster.jobs()


def test_a_job_that_the_user_has_queued_is_seen_from_the_login_node(cluster, cli):
    script = cli(*at_once("import time\ntime.sleep(300)", "--dry-run")).out
    Path("job.sh").write_text(script)
    job_id = cluster.run("sbatch", "--parsable", "job.sh")
    [job] = wait_for(lambda: cli("jobs", "--json").json["jobs"])
    assert (job["state"], job["host"], job["slurm_id"]) == ("running", "b1", job_id)
    cluster.clear()
    assert (latest(cli)["state"], latest(cli)["cause"]) == ("failed", "The job was cancelled.")
