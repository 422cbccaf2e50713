import json
import os
import pickle
import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import diskcache
import pytest

from fptc_store import Store, StoreError
from fptc_tui.measure import host, limits
from fptc_tui.measure.host import this_host
from tests.helpers import FIXTURES, TINY, fptc, holds, made_up_results, other_host, stored_timings


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def filled(store):
    store.merge(made_up_results(this_host()))
    return store


def test_reading_an_empty_store_creates_nothing(cli, store):
    report = cli("report", "--json").json
    assert (report["calibrations"], report["evaluations"], cli("history", "--json").json["fits"]) == (
        [],
        [],
        [],
    )
    assert cli("status", "--json").json.items() >= {"state": "idle", "done": 0, "eta_seconds": None}.items()
    assert not store.path.exists()


def test_it_is_a_private_diskcache_that_never_evicts(filled):
    assert filled.path.stat().st_mode & 0o777 == 0o700
    with diskcache.Cache(filled.path) as cache:
        assert (cache.eviction_policy, cache.sqlite_journal_mode) == ("none", "delete")
        assert all(this_host().fingerprint in key and json.loads(cache[key]) for key in cache)


@pytest.mark.parametrize("words", [["report"], ["status"], ["calibrate", *TINY], ["hosts"], ["history"]])
def test_a_newer_format_is_refused_untouched(cli, filled, words):
    (filled.path / "format.json").write_text('{"format": 99}')
    before, outcome = contents(filled.path), cli(*words)
    assert (outcome.status, contents(filled.path)) == (1, before)
    assert "format 99" in outcome.err


@pytest.mark.parametrize(
    "spoil", [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: b"x" * len(data)]
)
@pytest.mark.parametrize("words", [["report"], ["calibrate", *TINY]])
def test_a_damaged_store_is_named_and_left(cli, filled, spoil, words):
    database = filled.path / "cache.db"
    database.write_bytes(spoil(database.read_bytes()))
    before, outcome = contents(filled.path), cli(*words)
    assert (outcome.status, contents(filled.path)) == (1, before)
    assert "is damaged" in outcome.err


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_a_pickled_row_is_never_loaded(filled):
    with closing(sqlite3.connect(filled.path / "cache.db")) as connection, connection:
        connection.execute("UPDATE Cache SET mode = 4, value = ?", [pickle.dumps(Trap())])
    with pytest.raises(StoreError, match="damaged"):
        filled.hosts()
    assert not Path("sprung").exists()


@pytest.mark.slow
def test_a_full_disk_stops_the_run_and_it_resumes(filled):
    before, room = stored_timings(filled), (filled.path / "cache.db").stat().st_size + 4096
    words = "calibrate", *TINY, "--rounds", 6
    full = fptc(*words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert full.returncode == 1 and "disk is full" in full.stderr and "Traceback" not in full.stderr
    assert fptc(*words).returncode == 0
    after = stored_timings(filled)
    assert after.items() >= before.items() and len(after) == len(before) + 108


def test_a_read_only_store_is_read_and_not_written(filled):
    # Root ignores permissions, unless it gives up that capability.
    as_user = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    if as_user and (not shutil.which("setpriv") or subprocess.call([*as_user, "true"])):
        pytest.skip("root cannot be made to respect permissions here")
    subprocess.run(["chmod", "-R", "a-w", filled.path], check=True)
    read, written = (
        subprocess.run([*as_user, sys.executable, "-m", "fptc_tui", *words], capture_output=True, text=True)
        for words in (["report"], ["calibrate", *TINY])
    )
    subprocess.run(["chmod", "-R", "u+w", filled.path], check=True)
    assert "## Slopes" in read.stdout
    assert written.returncode == 1 and "read-only" in written.stderr


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("format-*")), ids=lambda path: path.name)
def test_stores_and_exports_of_every_format_open_whole(cli, folder, store):
    """The fixtures were written by the release that brought each format. They are never made again."""
    written = json.loads((folder / "export.json").read_text())["results"]
    fingerprint = written["host"]["fingerprint"]
    shutil.copytree(folder / "store", "old")
    assert cli("import", folder / "export.json").status == 0
    for path in ("old", store.path):
        assert cli("export", "again.json", "--host", fingerprint, "--store", path).status == 0
        again = json.loads(Path("again.json").read_text())["results"]
        for kind in ("calibrations", "evaluations", "fits"):
            now = {record["id"]: record for record in again[kind]}
            assert written[kind] and all(holds(now[old["id"]], old) for old in written[kind])
        assert again["timings"] == written["timings"]
        assert "## Errors by slope" in cli("report", "--host", fingerprint, "--store", path).out


def test_the_name_is_no_part_of_the_fingerprint(monkeypatch):
    before = this_host()
    monkeypatch.setattr(host.platform, "node", lambda: "renamed")
    assert (this_host().fingerprint, this_host().label) == (before.fingerprint, "renamed")


def test_a_changed_fingerprint_says_what_changed_and_keeps_the_results(filled):
    changed = fptc("report", "--json", env={**os.environ, "MKL_NUM_THREADS": "7"})
    assert json.loads(changed.stdout)["calibrations"] == []
    assert "thread limits" in changed.stderr and this_host().fingerprint in changed.stderr


def test_the_store_option_beats_the_environment(cli):
    Store("elsewhere").merge(made_up_results(other_host()))
    assert "node-7" in cli("--store", "elsewhere", "hosts").out
    assert "node-7" not in cli("hosts").out


def test_cgroup_limits_bind_from_a_parent_group(tmp_path):
    files = {
        "proc/self/cgroup": "0::/jobs/one",
        "sys/fs/cgroup/jobs/cpu.max": "50000 100000",
        "sys/fs/cgroup/jobs/memory.max": "5000",
        "sys/fs/cgroup/jobs/memory.stat": "anon 1000\nfile 3000",
        "sys/fs/cgroup/jobs/one/memory.max": "max",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    assert (limits.allotted_cores(tmp_path), limits.free_memory(tmp_path)) == (1, 4000)
    Path("sys/fs/cgroup/jobs/memory.high").write_text("3000")
    assert limits.free_memory(tmp_path) == 2000
