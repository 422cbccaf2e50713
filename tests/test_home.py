"""The Home tab, once there are jobs and answers."""

from pathlib import Path

import pytest

from fptc_store.jobs import Job
from fptc_tui.report.overview import Overview
from fptc_tui.slurm.following import Look
from fptc_tui.ui.app import FptcApp
from tests.driving import screen_text, see
from tests.helpers import start

ASK = "predict", "--model", "forest", "--rows", "5000", "--features", "9"


def test_the_records_are_read_again_only_when_they_may_have_changed(store, cli):
    def later(earlier):
        return Overview.of(store, Look(), earlier)

    with store.registry.claim("a" * 12):
        store.registry.update(Job("a" * 12, "train.py", "node", 7, 0, 1, elapsed=1))
        first = later(None)
        store.registry.update(Job("a" * 12, "train.py", "node", 7, 0, 9, elapsed=9, deadline=5))
        posted = later(first)
        assert posted.records is first.records and "has missed its deadline" in posted.alerts[0]
        assert cli(*ASK).status == 0
        answered = later(posted)
        assert len(answered.records.answers) == 1
    died = later(answered)
    assert died.records is not answered.records and [job.state for job in died.jobs] == ["lost"]


@pytest.mark.slow
async def test_home_follows_a_job_to_its_death_and_shows_an_answer_that_comes_meanwhile(store, cli):
    Path("train.py").write_text("import time\ntime.sleep(100)")
    job = start("watch", "--no-rehearsal", "--deadline", "1s", "train.py")
    try:
        async with FptcApp(store).run_test() as pilot:
            await see(pilot, "has missed its deadline")
            assert "Latest answers" not in screen_text(pilot.app)
            assert cli(*ASK).status == 0
            await see(pilot, "Latest answers")
            job.kill()
            await see(pilot, "was lost")
            assert "has missed" not in screen_text(pilot.app) and "none is running" in screen_text(pilot.app)
    finally:
        job.kill()
        job.communicate()
