"""The study, through real processes and real signals."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from msgspec.structs import replace
from sklearn.datasets import load_wine

from fptc_tui.measure.host import this_host
from tests.helpers import TINY, fptc, our_processes, start, stored_timings, wait_for

ENDLESS = "calibrate", *TINY, "--rounds", 2000
ONE_LONG_FIT = "calibrate", "--model", "forest", "--features", 50, "--rows", "500,600", "--trees", 100_000


def state(cli):
    return cli("status", "--json").json["state"]


@pytest.mark.slow
def test_kills_at_any_moment_lose_change_and_repeat_nothing(cli, store, tmp_path):
    chance, kept, words = random.Random(7), {}, ("calibrate", *TINY, "--rounds", 15)
    for number in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL):
        process, goal = start(*words, start_new_session=True), len(kept) + chance.randint(1, 20)
        wait_for(lambda goal=goal: len(stored_timings(store)) >= goal)
        time.sleep(chance.random() / 20)
        os.killpg(process.pid, number)
        assert process.wait() == (-number if number == signal.SIGKILL else 130)
        wait_for(lambda: not our_processes(tmp_path), 10)
        now, status = stored_timings(store), cli("status", "--json").json
        assert now.items() >= kept.items()
        assert (status["state"], status["done"], status["total"]) == ("paused", len(now), 270)
        kept = now
    last = fptc(*words)
    assert f"{270 - len(kept)} fits to go" in last.stderr
    final = stored_timings(store)
    assert len(final) == 270 and final.items() >= kept.items()
    assert not any(timing.failure for timing in final.values())
    assert state(cli) == "idle"


@pytest.mark.parametrize("seed", range(2))
def test_a_kill_while_the_store_is_being_made(store, seed):
    process = start("calibrate", *TINY, "--rounds", 1)
    wait_for((store.path / ("format.json", "create.lock")[seed]).exists)
    process.kill()
    process.wait()
    assert fptc("calibrate", *TINY, "--rounds", 1).returncode == 0
    assert len(stored_timings(store)) == 18


def fitting_worker(folder):
    [worker] = wait_for(lambda: our_processes(folder, "study.worker"))
    wait_for(lambda: signal.SIGTERM in ignored_signals(worker))
    time.sleep(1)
    return worker


def ignored_signals(process):
    mask = int(Path(f"/proc/{process.pid}/status").read_text().partition("SigIgn:")[2].split()[0], 16)
    return [number for number in signal.Signals if mask >> (number - 1) & 1]


@pytest.mark.slow
def test_kill_9_in_a_long_fit_leaves_no_orphan(store, tmp_path):
    process = start(*ONE_LONG_FIT)
    fitting_worker(tmp_path)
    process.kill()
    process.wait()
    wait_for(lambda: not our_processes(tmp_path), 5)
    assert stored_timings(store) == {}


@pytest.mark.slow
def test_a_fit_that_dies_is_recorded_and_the_run_goes_on(cli, store, tmp_path):
    process = start(*ONE_LONG_FIT, "--rounds", 1)
    for count, number in enumerate((signal.SIGKILL, signal.SIGSEGV), 1):
        fitting_worker(tmp_path).send_signal(number)
        wait_for(lambda count=count: len(stored_timings(store)) == count)
    assert process.wait() == 0
    report = cli("report").out
    assert "its process was killed by SIGKILL" in report and "crashed with SIGSEGV" in report


@pytest.mark.slow
def test_a_fit_whose_process_died_is_tried_again_and_one_that_raised_is_not(store):
    words = "calibrate", *TINY, "--model", "forest", "--rounds", 1
    fptc(*words)
    ((run_id, died), first), ((_, raised), second), *_ = stored_timings(store).items()
    for timing, failure in ((first, "killed by SIGKILL"), (second, "ValueError: no")):
        store.add_timing(
            this_host().fingerprint, run_id, replace(timing, seconds=None, failure=failure), again=True
        )
    assert "1 fit to go" in fptc(*words).stderr
    now = stored_timings(store)
    assert now[run_id, died].seconds and now[run_id, raised].failure


@pytest.mark.slow
def test_files_whose_names_are_no_text_are_evaluated(cli, store):
    Path("data").mkdir()
    for i, name in enumerate((b"caf\xe9.csv", b"two\nlines.csv")):
        Path("data", os.fsdecode(name)).write_text(
            "a,label\n" + "".join(f"{n + i},{n % 2}\n" for n in range(i + 30))
        )
    done = fptc("evaluate", "data", "--runs", 1, "--model", "logreg")
    assert done.returncode == 0 and len(stored_timings(store)) == 2, done.stderr
    assert [each["rows"] for each in cli("inspect", "data", "--json").json["datasets"]] == [30, 31]


@pytest.mark.slow
def test_more_rounds_reuse_and_fresh_keeps_the_old_run(cli, store):
    words = "calibrate", *TINY, "--model", "logreg", "--max-iter", 2
    assert "has 9 fits" in fptc(*words, "--rounds", 1).stderr
    first, report = stored_timings(store), cli("report").out
    assert "hit max" in report and "undefined: needs two rounds" in report
    fptc(*words, "--rounds", 2)
    second = stored_timings(store)
    assert len(second) == 18 and second.items() >= first.items()
    [run] = store.calibrations(this_host().fingerprint)
    slopes = cli("report", "--json").json["calibrations"][0]["slopes"]
    assert store.slopes(this_host().fingerprint, run.id) == {s["features"]: s["per_round"] for s in slopes}
    fptc(*words, "--rounds", 1, "--fresh")
    assert len(stored_timings(store)) == 27 and stored_timings(store).items() >= second.items()


@pytest.mark.slow
def test_a_second_run_is_told_who_is_running_and_readers_work(cli, store):
    process = start(*ENDLESS)
    wait_for(lambda: len(stored_timings(store)) > 20)
    second = cli("evaluate", "sklearn:iris")
    assert second.status == 1 and f"pid {process.pid}" in second.err
    status = cli("status", "--json").json
    assert status["state"] == "running" and status["eta_seconds"] > 0
    assert "partial" in cli("report").out
    assert "Paused" in cli("pause").out
    assert (process.wait(), state(cli)) == (130, "paused")
    cli("cancel")
    assert state(cli) == "idle" and stored_timings(store)


@pytest.mark.slow
def test_detached_work_queues_and_reports_the_promised_keys(cli):
    assert "in the background" in fptc("calibrate", *TINY, "--detach").stderr
    assert "queued" in cli("evaluate", "sklearn:iris", "--runs", 2, "--detach").err
    wait_for(lambda: state(cli) == "idle")
    report = cli("report", "--json").json
    assert report["host"].keys() >= {"fingerprint", "label"}
    for kind, calibration, evaluation in zip(
        ("iterations", "trees"), report["calibrations"], report["evaluations"], strict=True
    ):
        assert calibration["complete"] and len(calibration["timings"]) == 27
        assert calibration["timings"][0].keys() >= {"round", "features", "rows", "classes", kind, "seconds"}
        assert [test["excluded"] for test in calibration["anova"]] == [[], [4, 8]]
        assert [evaluation[key] for key in ("rows", "features", "classes")] == [150, 4, 3] and evaluation[
            kind
        ]
        assert len(evaluation["seconds"]) == 2
        assert evaluation["errors"][0].keys() == {"slope_features", "predicted", "rmse", "mape"}


@pytest.mark.slow
def test_a_dataset_is_known_by_its_content_and_a_bad_file_stops_nothing(store):
    frame, folder = load_wine(as_frame=True).frame, Path("data")
    folder.mkdir()
    frame.to_csv(folder / "wine.csv.gz", index=False)
    (folder / "broken.csv").write_text("")
    words = "evaluate", folder, "--model", "logreg", "--runs", 2
    first = fptc(*words)
    assert first.returncode == 0 and "broken.csv: it is empty" in first.stderr
    before = stored_timings(store)
    (folder / "wine.csv.gz").unlink()
    frame.to_csv(folder / "renamed.csv", sep=";", index=False)
    frame[1:].to_csv(folder / "edited.csv", index=False)
    fptc(*words)
    after = stored_timings(store)
    assert (len(before), len(after)) == (2, 4) and after.items() >= before.items()


@pytest.mark.parametrize("word", ["--help", "status", "report"])
def test_light_commands_do_not_import_scikit_learn(word):
    line = [sys.executable, "-X", "importtime", "-m", "fptc_tui", word]
    imported = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    assert "click" in imported and "sklearn" not in imported


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["calibrate", "--rows", "100"], "two different row counts"),
        (["calibrate", "--features", "5,x"], "whole numbers"),
        (["calibrate", "--rounds", "999999"], "limit"),
        (["calibrate", "--features", "900000000"], "memory"),
        (["evaluate", "absent.csv"], "no such file"),
        (["evaluate", "sklearn:digit"], "'digits'"),
        ([], "calibrate, evaluate"),
    ],
)
def test_bad_input_is_refused_before_anything_is_stored(cli, store, words, cause):
    outcome = cli(*words)
    assert outcome.status == 2 and cause in outcome.err
    assert not store.path.exists()
