"""A nightly job's store: two usual runs, two slower, one failed and one stopped. It is never made again."""

import json
import shutil

import msgspec
import pytest

from tests.helpers import FIXTURES, holds

WRITTEN = FIXTURES / "format-1" / "nightly-store"


@pytest.fixture(autouse=True)
def released(store, monkeypatch):
    monkeypatch.setattr("platform.node", lambda: "localhost")
    shutil.copytree(WRITTEN, store.path)


def test_its_runs_open_whole_and_their_drift_is_told(store, cli):
    [file] = WRITTEN.glob("trends/*")
    old = [json.loads(line) for line in file.read_text().split("\n") if line]
    assert len(old) == 6 and json.loads(msgspec.json.encode(store.trends.read())) == old
    listed = json.loads((WRITTEN.parent / "nightly-runs.json").read_text())
    assert all(map(holds, now := cli("history", "--json").json["runs"], listed["runs"])) and len(now) == 6
    told = cli("history", "--check")
    assert told.status == 3 and "line 4 of train.py" in told.out


def test_its_jobs_open_whole(store):
    jobs = {job.id: json.loads(msgspec.json.encode(job)) for job in type(store)(store.path).registry.jobs(9)}
    old = [json.loads(file.read_bytes()) for file in WRITTEN.glob("jobs/*/ended/*")]
    assert len(old) == 6 and all(holds(jobs[each["id"]], each) for each in old)
