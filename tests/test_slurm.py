"""Answers and studies on a real Slurm."""

import signal
import subprocess
from pathlib import Path

import pytest
from sklearn.datasets import load_wine

from fptc_tui import estimate
from fptc_tui.ui.app import FptcApp
from tests.driving import fill, see, until
from tests.helpers import TINY, model, run_python, start, wait_for

pytestmark = pytest.mark.slurm
FOREST = "predict", "sklearn:wine", "--model", "forest", "--param", "n_jobs=-1"
LONG = (
    "calibrate",
    "--model",
    "forest",
    "--features",
    "20,40",
    "--rows",
    "500,1000",
    "--trees",
    30,
    "--rounds",
    15,
)


def occupy(cluster, partition="small"):
    return cluster.run("sbatch", "--parsable", "-p", partition, "-o", "/dev/null", "--wrap", "sleep 300")


def timings(store):
    return {
        (run_id, timing.key): timing
        for host in store.hosts()
        for run_id, found in store.results(host).timings.items()
        for timing in found
    }


def test_one_command_compares_partitions_and_the_login_node_loads_nothing(cluster, store, cli):
    said = run_python(f"""
        import sys
        from fptc_tui.cli import cli
        cli.main({[*FOREST, "--partition", "small", "--partition", "big"]}, standalone_mode=False)
        print({{"sklearn", "pandas"}} & set(sys.modules))
    """)
    lines = said.splitlines()
    assert "core-hours" in said and lines[-1] == "set()"
    assert [line.split()[:3] for line in lines[3:5]] == [["small", "s1", "1"], ["big", "b1", "2"]]
    cores = {host.fingerprint: host.parts["cores"] for host in store.hosts()}
    kept = {each.document["partition"]: cores[each.fingerprint] for each in store.answers.latest(5)}
    assert kept == {"small": "1", "big": "2"} and not list((store.path / "slurm").iterdir())
    assert "cluster" in {host["origin"] for host in cli("hosts", "--json").json["hosts"]}


def test_a_plan_a_script_and_python_answer_from_a_node(cluster, cli, monkeypatch):
    where = "--partition", "small,mixed", "--constraint", "skind"
    found = cli("plan", *FOREST[1:], "--deadline", "1h", "--method", "model", *where, "--json").json
    assert (found["rows"], found["host"], found["partition"]) == (178, "s1", "mixed")
    assert [each["partition"] for each in found["answers"]] == ["small", "mixed"]
    Path("own.py").write_text("from sklearn.tree import DecisionTreeClassifier as T\nclass Own(T): pass\n")
    lines = cli("predict", "--script", "own.py", "--trust", "--partition", "small", "--format", "sbatch").out
    assert lines.endswith("#SBATCH --cpus-per-task=1\n#SBATCH --partition=small\n")
    monkeypatch.syspath_prepend(".")
    guess = estimate(model("own:Own"), *load_wine(return_X_y=True), partition="small")
    assert (guess.host, guess.method, guess.complete) == ("s1", "probe", True)


def test_faults_before_and_on_the_node_are_told_and_leave_no_job(cluster, cli):
    unknown = cli(*FOREST, "--partition", "bog")
    assert unknown.status == 2 and "Did you mean 'big'" in unknown.err
    refused = cli(*FOREST, "--partition", "big", "--constraint", "nothing")
    assert refused.status == 2 and "Slurm refused the job" in refused.err
    wrong = cli(*FOREST, "--param", "trees=1", "--partition", "big")
    assert wrong.status == 2 and "no parameter 'trees'" in wrong.err
    starved = cli(*FOREST, "--partition", "big", "--sbatch", "mem=20M")
    assert starved.status == 1 and "ran out of the memory" in starved.err
    cluster.run("scontrol", "update", "NodeName=s1", "State=DRAIN", "Reason=test")
    assert "all its nodes are down or drained" in cli(*FOREST, "--partition", "small").err
    wait_for(lambda: not cluster.jobs())


@pytest.mark.parametrize("words", [FOREST, ("calibrate", *TINY)], ids=["predict", "calibrate"])
def test_a_long_queue_and_signals_leave_no_job(cluster, cli, words):
    other = occupy(cluster)
    waited = cli(*words, "--partition", "small", "--queue-limit", "1s")
    assert waited.status == 1 and "came free" in waited.err and cluster.jobs() == [other]
    for number in (signal.SIGINT, signal.SIGHUP):
        process = start(*words, "--partition", "small", stderr=subprocess.PIPE)
        wait_for(lambda: len(cluster.jobs()) == 2)
        process.send_signal(number)
        assert b"Interrupted" in process.communicate()[1] and process.returncode == 130
        assert cluster.jobs() == [other]


def test_a_calibration_on_two_nodes_survives_preemption_a_failed_node_and_scancel(cluster, store, cli):
    def carries_on(until):
        wait_for(lambda: len(timings(store)) >= until)
        assert timings(store).items() >= so_far.items()
        so_far.update(timings(store))

    so_far, words = {}, (*LONG, "--partition", "twins", "--nodes", 2)
    process = start(*words, stderr=subprocess.PIPE, text=True)
    carries_on(4)
    assert sorted(cluster.jobs("%N")) == ["s1", "s2"]
    assert "already in the queue" in cli(*words, "--detach").err and len(cluster.jobs()) == 2
    cluster.run("srun", "-p", "urgent", "-N2", "true")
    carries_on(len(timings(store)) + 2)
    cluster.run("scancel", "--me")
    said = process.communicate()[1]
    assert process.returncode == 1 and "was pre-empted" in said and "was cancelled" in said
    [run] = cli("status", "--json").json["cluster"]
    assert (run["state"], run["total"]) == ("paused", 60) and {"title", "done", "eta_seconds"} < run.keys()
    process = start("resume")
    carries_on(len(timings(store)) + 2)
    cluster.run("scontrol", "update", "NodeName=s2", "State=DOWN", "Reason=test")
    assert process.wait(120) == 0
    carries_on(60)
    [host] = store.hosts()
    assert len(so_far) == 60 and not list((store.path / "inbox").iterdir())
    assert cli("report", "--host", host.fingerprint, "--json").json["calibrations"][0]["complete"]


def test_a_calibration_keeps_to_one_kind_of_node(cluster, store, cli):
    done = cli("calibrate", *TINY, "--partition", "mixed", "--nodes", 2)
    assert done.status == 0 and "another kind" in done.err
    assert len(store.hosts()) == 1 and len(timings(store)) == 54


def test_an_evaluation_reads_its_data_on_the_node(cluster, store, cli):
    Path("bad.csv").write_text("a\n")
    done = cli(
        "evaluate", "sklearn:iris", "bad.csv", "--runs", 2, "--model", "logreg", "--partition", "small"
    )
    assert done.status == 2 and "Skipped" in done.err
    assert [host.label for host in store.hosts()] == ["s1"] and len(timings(store)) == 2


async def test_the_apps_forms_offer_the_partitions(cluster, store):
    other = occupy(cluster)
    async with FptcApp(store).run_test(size=(80, 24)) as pilot:
        await until(pilot, lambda: pilot.app.core.partitions)
        await pilot.press("c")
        await see(pilot, "small, big")
        await fill(pilot, features="4,8", rows="30,60", partition="small")
        await pilot.press("enter")
        await see(pilot, "on small: queued")
        await pilot.press("1")
        await see(pilot, "Press n")
        await pilot.press("n")
        await fill(pilot, data="sklearn:wine", partition="big")
        await pilot.press("enter")
        await see(pilot, "on 1 core of big")
    assert other in cluster.jobs()
