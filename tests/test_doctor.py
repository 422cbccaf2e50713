"""`doctor`, and the faults that it finds. tests/test_scripts.py has its word on each kind of sandbox."""

import pytest

from fptc_tui.report import checkup
from tests.helpers import made_up_results, other_host


@pytest.fixture(autouse=True)
def without_libraries(monkeypatch, request):
    """Importing them all takes seconds, so only the slow test does."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(checkup, "_libraries", list)


@pytest.mark.slow
def test_it_names_each_part_and_makes_no_store(cli, store, protection):
    said = cli("doctor").out
    assert all(f" {part}: " in said for part in ("Sandbox", "Scratch", "Libraries", "Store", "Load", "Slurm"))
    assert "Libraries: scikit-learn 1." in said
    assert f"Sandbox: {protection.name}" in said and "(not made yet)" in said and not store.path.exists()


def test_a_damaged_file_in_the_inbox_is_named_and_kept_and_blocks_nothing(cli, store):
    store.merge(made_up_results(host := other_host()))
    (store.path / "inbox").mkdir()
    (damaged := store.path / "inbox" / "01-node-aa.json").write_text('[{"key": "ho')
    report = cli("report", "--json", "--host", host.label)
    assert len(report.json["calibrations"]) == 2 and str(damaged) in report.err
    store.save_host(other_host("node-8"))
    assert damaged.exists() and str(damaged) in cli("doctor", "--json").json["store"]["problems"][0]


def test_a_damaged_database_and_a_store_that_is_a_file_are_found(cli, store):
    store.save_host(other_host())
    (store.path / "cache.db").write_text("no database")
    assert "damaged" in cli("doctor", "--json").json["store"]["problems"][0]
    assert cli("doctor", "--json", "--store", store.path / "cache.db").json["store"]["problems"]


def test_a_mistyped_limit_of_scratch_is_refused(cli, monkeypatch):
    monkeypatch.setenv("FPTC_SCRATCH_LIMIT", "lots")
    for words in (["doctor"], ["predict", "sklearn:iris", "--model=forest"]):
        outcome = cli(*words)
        assert outcome.status == 2 and "FPTC_SCRATCH_LIMIT=lots" in outcome.err
