"""Whole runs: their drift, its cause, and when they will outgrow a deadline."""

import math
import random
import re
import shlex
from uuid import uuid4

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fptc_store import TrackedFit, json_lines
from fptc_store.outlines import Outline
from fptc_store.trends import JobRun, RunFacts
from fptc_tui.analysis.outgrowing import outlook_text
from fptc_tui.analysis.run_drift import verdict_text, verdicts
from fptc_tui.measure.host import this_host

DAY = 86400


def nights(seconds, rows=None, name="nightly", first=0, **more):
    more = {"state": "done"} | more
    return [
        JobRun(uuid4().hex, name, (first + night) * DAY, each, facts=RunFacts(rows=count), **more)
        for night, (each, count) in enumerate(zip(seconds, rows or [0] * len(seconds), strict=True))
    ]


def last(runs):
    return [*verdicts(runs)][-1]


def kept(store, runs):
    for run in runs:
        store.trends.append(run)


@pytest.mark.parametrize("seed", range(5))
def test_a_lasting_slowdown_is_told_by_its_third_run_and_noise_is_not(seed):
    chance = random.Random(seed)
    seconds = [100 * (1.5 if night >= 100 else 1) * math.exp(chance.gauss(0, 0.04)) for night in range(130)]
    found = list(verdicts(nights(seconds)))
    assert not any(each.in_a_row for each in found[:100])
    assert all(each.has_drifted and each.is_slower for each in found[102:])


def test_one_wild_run_is_told_but_is_no_drift_and_changes_no_usual_time():
    wild = last(nights([10, 10, 10, 60]))
    assert wild.is_slower and not wild.has_drifted
    after = last(nights([10, 10, 10, 60, 10]))
    assert (after.in_a_row, after.usual) == (0, pytest.approx(10))
    assert not last(nights([0.1, 0.1, 0.1, 0.3, 0.3, 0.3])).in_a_row


def test_data_that_grows_steadily_is_no_drift_and_a_jump_is():
    rows = [round(1000 * 1.1**night) for night in range(30)]
    assert not any(each.in_a_row for each in verdicts(nights([count / 100 for count in rows], rows)))
    jump = last(nights([10] * 5 + [60] * 2, [1000] * 5 + [6000] * 2))
    assert jump.has_drifted and "data is 6.00 times the usual" in verdict_text(jump)


def test_the_innermost_step_that_changed_is_named_on_its_present_line():
    def run(loading, line, first):
        inner = {"load": Outline("`load()`", loading, 1, ("/a/train.py", line))}
        parts = {
            "loop": Outline("the loop", loading + 1, 1, ("/a/train.py", 3), parts=inner),
            "fit": Outline("fit", 20),
        }
        tree = msgspec.json.encode(Outline("", loading + 21, 1, parts=parts))
        return nights([loading + 21], first=first, encoded_tree=msgspec.Raw(tree))[0]

    runs = [run(2, 9, 0), run(2, 9, 1), run(2, 9, 2), run(14, 12, 3), run(14, 12, 4)]
    assert "`load()`, line 12 of train.py, went from 2 s to 14 s." in verdict_text(last(runs))


def test_it_says_when_a_deadline_will_be_outgrown_and_a_jump_is_no_trend():
    by_time = outlook_text(nights([100 + 2 * night for night in range(11)], deadline=159))
    assert "in about 20 runs" in by_time and re.search("around 1970-01-3[01]", by_time)
    rows = [1000 + 100 * night for night in range(21)]
    by_data = outlook_text(nights([(count / 1000) ** 2 for count in rows], rows, deadline=16))
    assert re.search("in about 1[01] runs.*Its data grows", by_data)
    assert outlook_text(nights([100, 99, 101, 100, 102, 150, 149, 151, 152, 153], deadline=200)) is None
    assert outlook_text(nights([100, 103, 99, 101, 98, 102], deadline=110)) is None


def test_the_check_fails_on_drift_until_it_is_accepted_and_agrees_with_the_table(cli, store):
    name = "-it's $(nightly)"
    kept(store, nights([10] * 4 + [60], name=name))
    assert cli("history", "--check").status == 0
    kept(store, nights([61, 62], name=name, first=5))
    told = cli("history", "--check", f"--name={name}")
    assert told.status == 3 and "last 3 runs" in told.out and "6.20 times the usual 10 s" in told.out
    assert re.search(r"1m 02s +10 s +6.20", told.out)
    assert cli(*shlex.split(re.search("`fptc-tui (.*)`", told.out)[1])).status == 0
    kept(store, nights([60], name=name, first=7))
    after = cli("history", "--check", "--json")
    assert (after.status, len(after.json["runs"]), after.json["runs"][-1]["usual"]) == (
        0,
        8,
        pytest.approx(61),
    )


def test_a_late_run_fails_the_check_and_failures_are_listed(cli, store):
    kept(store, nights([5], state="failed", cause="ValueError: no data") + nights([3], first=1, state="lost"))
    kept(store, nights([3], first=2, state="failed", stopped=True))
    told = cli("history", "--check", "--json")
    assert told.status == 0 and len(told.json["warnings"]) == 2
    assert (
        "failed. ValueError: no data" in told.json["warnings"][0] and "was lost" in told.json["warnings"][1]
    )
    kept(store, nights([12], first=3, deadline=10))
    told = cli("history", "--check", "--json")
    assert (told.status, told.json["drift"], told.json["runs"][-1]["late"]) == (3, False, True)


def fits(seconds, name="n"):
    return [
        TrackedFit(uuid4().hex, "a" * 12, name, "SVC", {}, at, each, 9, 5, 2, 1.0, 1.0)
        for at, each in enumerate(seconds)
    ]


def test_the_words_on_drifted_fits_have_the_tables_ratio(cli, store):
    store.journal.append(this_host(), fits([10.0] * 5 + [20.0] * 4))
    told = cli("history", "--json").json
    assert [fit["predicted"] for fit in told["fits"][-3:]] == [pytest.approx(10)] * 3
    assert "2.00 times" in told["warnings"][0]


def test_only_the_end_of_a_long_history_is_read_and_its_total_is_right(cli, store, monkeypatch):
    monkeypatch.setattr("fptc_tui.report.history._READ_FOR_DRIFT", 150)
    store.journal.append(this_host(), fits([1.0] * 4, "rare") + fits([1.0] * 400))
    totals = [cli("history", "--json", "--limit", 5, *more).json["total"] for more in ([], ["--name=rare"])]
    assert totals == [404, 4]


@given(st.lists(st.integers(0, 20_000), max_size=12), st.integers(1, 15))
def test_the_last_lines_of_a_file_are_whole_however_long_they_are(tmp_path_factory, lengths, most):
    (file := tmp_path_factory.mktemp("lines") / "file").touch()
    for length in lengths:
        json_lines.append(file, {"text": "{" * length})
    found = [len(msgspec.json.decode(line)["text"]) for line in json_lines.last_lines(file, most)]
    assert found == lengths[-most:]


def test_a_machine_with_two_paces_raises_few_alarms_and_a_slowdown_is_still_told():
    chance = random.Random(0)
    seconds = [chance.choice([90, 90, 125]) * math.exp(chance.gauss(0, 0.04)) for _ in range(200)]
    assert sum(bool(each.in_a_row) for each in verdicts(nights(seconds))) < 4
    assert last(nights([*seconds, 1.5 * 90, 1.5 * 125, 1.5 * 125])).has_drifted
