"""A store that 2431340 wrote, with its answers, outlines, jobs and submissions. It is never made again."""

import json
import shutil

import msgspec
import pytest

from fptc_tui.live.forecast.prior_estimate import PriorEstimate
from fptc_tui.predict.core.basis import Change
from fptc_tui.report.what_if import WhatIf
from fptc_tui.text import duration
from fptc_tui.tree import Node
from fptc_tui.ui.app import FptcApp
from tests.driving import fill, see
from tests.helpers import FIXTURES, holds

WRITTEN = FIXTURES / "format-1" / "workbench-store"
# By answer, newest first: the seconds that its own release gave for 8 cores and 100,000 rows.
REPRICED = json.loads((FIXTURES / "format-1" / "workbench-repriced.json").read_text())


@pytest.fixture(autouse=True)
def released(store):
    shutil.copytree(WRITTEN, store.path)


def written(pattern):
    found = [json.loads(file.read_bytes()) for file in sorted(WRITTEN.glob(pattern), reverse=True)]
    assert found
    return found


def as_json(record):
    return json.loads(msgspec.json.encode(record))


async def test_its_answers_are_priced_again_in_the_app(store):
    async with FptcApp(store).run_test(size=(160, 50)) as pilot:
        await pilot.press("1")
        for answer in store.answers.latest(9):
            await see(pilot, f"About {duration(answer.document['seconds'])}")
            await fill(pilot, **{"if-cores": 8}, **{"if-rows": 100_000} if answer.document["rows"] else {})
            await see(pilot, f"About {duration(REPRICED[answer.id])}")
            await see(pilot, "--cores 8")
            await pilot.press("down")


def test_its_answers_keep_their_figures_and_warnings(store, cli):
    listed = cli("report", "--about", "predictions", "--json").json["answers"]
    for now, old, kept in zip(listed, written("answers/*/*.json"), store.answers.latest(9), strict=True):
        assert holds(now, old["document"])
        again = WhatIf(kept, Change(rows=100_000 if now["rows"] else None, cores=8)).document()
        assert again["seconds"] == pytest.approx(REPRICED[kept.id])
        assert {each for each in now["warnings"] if "workers" not in each} <= set(again["warnings"])


def test_its_jobs_and_submissions_open_whole(store, monkeypatch):
    monkeypatch.setattr("platform.node", lambda: "localhost")
    store = type(store)(store.path)
    jobs = {job.id: job for job in (*store.registry.jobs(9), *store.slurm_registry.jobs(9))}
    assert all(holds(as_json(jobs[old["id"]]), old) for old in written("jobs/*/ended/*.json"))
    for now, old in zip(store.submissions.latest(9), written("submissions/*/*.json"), strict=True):
        assert holds(as_json(now), old)
        prior = PriorEstimate.decoded(now.prospect)
        assert prior.prior.seconds == now.priced.seconds and len(prior.outline.parts) == 2


def test_its_outlines_open_whole(store):
    for file, old in zip(
        sorted(WRITTEN.glob("outlines/*/*"), reverse=True), written("outlines/*/*"), strict=True
    ):
        tree = Node.from_stored(store.outlines(file.parent.name).load(file.stem))
        assert holds(as_json(tree.stored()), old)
