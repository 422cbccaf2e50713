"""Slurm as sites really set it up, and jobs there that nobody watches."""

import os
import shutil
import time
from pathlib import Path

import pytest

from fptc_tui.slurm import partitions, queue
from fptc_tui.ui.app import FptcApp
from tests.cluster import running
from tests.driving import see
from tests.helpers import TINY, wait_for
from tests.test_submit import at_once, latest
from tests.test_unattended import NOTIFY, events

SHAPE = "predict", "--rows", 100, "--features", 2, "--model", "forest"
slurm = pytest.mark.slurm


@slurm
async def test_a_job_with_setup_on_a_node_that_reserves_memory_is_stopped_from_the_app(cluster, store, cli):
    setup = "--setup", "export SITE=ours # a comment", "--setup", "echo $SLURM_JOB_NAME >> set-up"
    Path("job.py").write_text(
        "import os, time\nprint(os.environ['SITE'])\nos.path.exists('real') and time.sleep(300)"
    )
    words = "--partition", "reserved", "--trust", "--sbatch", "hold", *setup, *NOTIFY
    queued = cli("submit", *words, "job.py")
    assert queued.status == 0 and "pricing" in Path("set-up").read_text(), queued.err
    Path("real").touch()
    cluster.run("scontrol", "release", latest(cli)["slurm_id"])
    async with FptcApp(store).run_test(size=(80, 24)) as pilot:
        await pilot.press("2")
        await see(pilot, "  ours")
        await pilot.press("s")
        await see(pilot, "will be cancelled")
        await pilot.press("y")
        await see(pilot, "job.py: stopped")
    wait_for(lambda: not cluster.jobs())
    assert (latest(cli)["stopped"], events()) == (True, [])
    assert [run["stopped"] for run in cli("history", "--json").json["runs"]] == [True]
    assert "Removed 1 job" in cli("prune", "--older-than", "1ms").out and not list(store.path.glob("slurm/*"))


@slurm
def test_a_job_takes_the_cores_that_its_memory_needs_on_a_hidden_partition(cluster, cli):
    assert "--mem" in cli(*SHAPE, "--partition", "by-core", "--format", "sbatch").out
    done = cli(*at_once("", "--mem", "1500M", "--wait", "--quiet", partition="by-core"))
    assert (done.status, done.out, latest(cli)["allocation"]["cores"]) == (0, "", 2)


@slurm
def test_a_whole_node_is_what_slurm_would_give_of_it(cluster, cli):
    known = partitions.partitions()
    assert [known[name].most_bytes(1) >> 20 for name in ("reserved", "by-core")] == [2000, 2000]
    assert "reserved" not in partitions.listed(known)
    assert cli(*at_once("", "--mem", "0")).status == 0 and latest(cli)["allocation"]["memory_bytes"] == 0
    for partition in ("reserved", "by-core"):
        assert cli("calibrate", *TINY, "--partition", partition, "--detach").status == 0


@slurm
def test_no_memory_is_asked_of_a_cluster_that_does_not_know_it(cluster, cli, monkeypatch):
    with running(counts_memory=False) as other:
        monkeypatch.setenv("SLURM_CONF", str(other.configuration))
        lines = cli(*SHAPE, "--partition", "big", "--format", "sbatch")
        assert lines.status == 0 and "--mem" not in lines.out, lines.err
        done = cli(*at_once("", "--wait"))
        assert done.status == 0 and "--mem is left out" in done.err
        assert cli("calibrate", *TINY, "--partition", "big", "--detach").status == 0


@slurm
def test_a_job_that_runs_out_of_memory_is_told_and_retried_with_more(cluster, cli):
    source = "import time\nheld = b'x' * 400_000_000\ntime.sleep(2)"
    done = cli(*at_once(source, "--retries", 2, "--wait", *NOTIFY))
    assert done.status == 0 and latest(cli)["allocation"]["memory_bytes"] == 600 * 2**20, done.out
    told = {each["event"]: each["message"] for each in events(2)}
    assert told.keys() == {"failed", "done"} and "queued again" in told["failed"]
    wait_for(lambda: not cluster.jobs())
    assert len(events()) == 2


@slurm
def test_a_failed_setup_line_is_named_and_a_failure_is_not_retried(cluster, cli):
    done = cli(*at_once("", "--setup", "true", "--setup", "module load nothing", "--retries", 1, "--wait"))
    assert done.status == 1 and "line 2 of --setup failed" in done.out
    wait_for(lambda: not cluster.jobs())
    assert len(cli("jobs", "--json").json["jobs"]) == 1


@pytest.fixture
def calls(cluster, tmp_path, monkeypatch):
    """Notes each Slurm command and its cluster. Ours has no database to look a cluster up in."""
    (folder := tmp_path / "bin").mkdir()
    for name in ("sbatch", "squeue", "scancel", "scontrol", "sinfo"):
        noting = f'echo "{name} $SLURM_CLUSTERS" >> {tmp_path}/calls'
        real = f'exec env -u SLURM_CLUSTERS -u SBATCH_CLUSTERS {shutil.which(name)} "$@"'
        (folder / name).write_text(f"#!/bin/sh\n{noting}\n{real}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return lambda: (tmp_path / "calls").read_text().splitlines()


@slurm
@pytest.mark.parametrize("variable", ["SLURM_CLUSTERS", "SBATCH_CLUSTERS"])
def test_every_command_goes_to_the_cluster_that_the_user_has_chosen(calls, cli, store, monkeypatch, variable):
    monkeypatch.setenv(variable, "other")
    assert cli(*at_once("", "--sbatch", "hold")).status == 0
    [file] = store.path.glob("submissions/open/*")
    file.write_text((kept := file.read_text()).replace('"loopback"', '"elsewhere"'))
    assert "'elsewhere'" in cli("stop", "job.py").err and "scancel other" not in calls()
    file.write_text(kept)
    assert cli("stop", "job.py").status == 0
    assert set(calls()) == {f"{name} other" for name in ("sbatch", "squeue", "scancel", "scontrol")}
    monkeypatch.setenv(variable, "one,two")
    assert "Choose one" in cli(*at_once("")).err


def test_slurm_is_asked_a_few_times_in_the_first_minute_and_soon_after_news(monkeypatch):
    now, asked = [0.0], []
    monkeypatch.delenv("FPTC_QUEUE_INTERVAL")
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: now.__setitem__(0, now[0] + seconds))
    monkeypatch.setattr(queue, "entries", lambda: asked.append(now[0]))
    next(None for _ in queue.looks(lambda: now[0] > 600) if now[0] > 605)
    assert sum(at < 60 for at in asked) == 4 and len(asked) <= 15 and asked[-1] > 600


def test_an_invalid_account_may_be_slurms_own_slip():
    waiting = [
        queue.Entry("1", "PENDING", 0, "", "", reason, "") for reason in ("InvalidAccount", "InvalidQOS")
    ]
    assert [entry.is_hopeless for entry in waiting] == [False, True]


def test_cloud_nodes_that_slurm_hides_are_known_by_their_partition(monkeypatch):
    line = "PartitionName=cloud MaxTime=UNLIMITED State=UP TotalCPUs=32 TotalNodes=4 TRES=cpu=32,mem=62.50G"
    monkeypatch.setattr(partitions, "ask", lambda *words: [line] if words[-1] == "partition" else [])
    monkeypatch.setattr(partitions, "configuration", dict)
    node = partitions.require_room(partitions.partitions(), "cloud", 8).usual_node()
    assert (node.cores, node.memory_bytes >> 20) == (8, 16000)
