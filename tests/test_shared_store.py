"""One store, written by several machines."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

from msgspec.structs import replace

from fptc_store import Store, Timing
from tests.helpers import FIXTURES, made_up_results, other_host

WRITER = """
import sys
from fptc_store import Host, Store, Timing, TrackedFit
store, writer = Store(), int(sys.argv[1])
host = Host("a" * 12, "twin", {}, 1.0)
print(flush=True)
sys.stdin.read()
for i in range(40):
    store.add_timing(host.fingerprint, "b" * 12, Timing(i, writer + 1, 1, 1.0, 1.0))
    fit = TrackedFit(f"{writer:06x}{i:06x}", "c" * 12, "", "m", {}, 1.0, 1.0, 1, 1, 0, 1.0, 1.0)
    store.journal.append(host, [fit])
print(any("cache.db" in file.path for file in __import__("psutil").Process().open_files()))
"""


def as_node(monkeypatch, name):
    monkeypatch.setenv("SLURMD_NODENAME", name)
    monkeypatch.setenv("SLURM_JOB_ID", "7")


def rows_in_database(store):
    with closing(sqlite3.connect(store.path / "cache.db")) as connection:
        return connection.execute("SELECT count(*) FROM Cache").fetchone()[0]


def test_writers_that_run_at_once_lose_nothing_and_only_the_keeper_opens_the_database(store):
    places = [{}, {}, *({"SLURMD_NODENAME": f"node{i}", "SLURM_JOB_ID": "7"} for i in range(3))]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, str(i)], env=os.environ | place, **pipes)
        for i, place in enumerate(places)
    ]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    counts = []
    while any(writer.poll() is None for writer in writers):
        counts.append(store.count_timings("a" * 12, "b" * 12))
    assert [writer.stdout.read() for writer in writers] == ["True\n"] * 2 + ["False\n"] * 3
    assert counts == sorted(counts) and len(store.timings("a" * 12, "b" * 12)) == 200
    assert len(store.journal.read("a" * 12)) == 200 and len(list(store.path.rglob("*.jsonl"))) == 4
    store.database.write()
    assert rows_in_database(store) == 200 and not list((store.path / "inbox").iterdir())


def test_another_machine_reads_its_own_changes_and_leaves_the_database_alone(store, monkeypatch):
    results = made_up_results(host := other_host())
    store.merge(results)
    before, (kept, deleted) = (store.path / "cache.db").read_bytes(), results.calibrations
    first = results.timings[kept.id][0]
    with monkeypatch.context() as there:
        as_node(there, "node1")
        theirs = Store()
        theirs.add_timing(host.fingerprint, kept.id, replace(first, seconds=99.0))
        theirs.add_timing(host.fingerprint, kept.id, new := Timing(9, 1, 1, 1.0, 1.0))
        theirs.delete_run(host.fingerprint, deleted)
        seen = theirs.results(host)
    assert (store.path / "cache.db").read_bytes() == before
    assert seen.calibrations == [kept] and seen.timings[kept.id] == [*results.timings[kept.id], new]
    assert store.results(host) == seen
    store.database.write()
    assert Store().results(host) == seen and (store.path / "cache.db").read_bytes() != before


def test_a_job_never_becomes_the_keeper(store, monkeypatch):
    as_node(monkeypatch, "node1")
    store.save_host(other_host())
    assert store.hosts() == [other_host()]
    assert not {"keeper", "cache.db"} & {file.name for file in store.path.iterdir()}


def test_another_machine_reads_past_a_write_that_the_keeper_was_killed_in(store, monkeypatch):
    store.merge(results := made_up_results(other_host()))
    killed = (
        "import os, sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('PRAGMA cache_size=1');"
        "c.execute('UPDATE Cache SET value = zeroblob(50000)'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", killed, store.path / "cache.db"], check=True)
    as_node(monkeypatch, "node1")
    assert Store().results(other_host()) == results and (store.path / "cache.db-journal").exists()


def test_a_released_clusters_store_opens_whole(store, cli):
    shutil.copytree(FIXTURES / "format-1" / "cluster-store", store.path)
    node = next(host for host in store.hosts() if host.in_cluster)
    [run] = store.calibrations(node.fingerprint)
    assert len(store.timings(node.fingerprint, run.id)) == run.total == 4
    assert [fit.model for fit in store.journal.read(node.fingerprint)] == ["DecisionTreeClassifier"]
    assert [each.document["partition"] for each in store.answers.latest(5)] == ["small"]
    [job] = cli("jobs", "--json").json["jobs"]
    assert (job["name"], job["state"], job["allocation"]["partition"]) == ("train.py", "done", "small")
