"""Which tracked fits speak for which question, and what `history` says of them."""

import fcntl
import re
import resource
import shlex
import signal
from contextlib import contextmanager
from uuid import uuid4

import lightgbm
import pytest
from msgspec.structs import replace
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier as Forest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from fptc_store import TrackedFit
from fptc_tui import estimate, track
from fptc_tui.measure import host
from fptc_tui.measure.host import this_host

X, y = make_classification(300, 10, random_state=0)


def tracked(store, model, seconds, name="nightly"):
    """Real records of this model, with these times."""
    with track(model, X, y, name=name, store="scratch"):
        pass
    [*_, fit] = type(store)("scratch").journal.read(this_host().fingerprint)
    fits = [
        replace(fit, id=uuid4().hex, at=fit.at + i / 1e6, seconds=s, guess=None)
        for i, s in enumerate(seconds)
    ]
    store.journal.append(this_host(), fits)


def become(monkeypatch, **parts):
    changed = this_host().parts | {part.replace("_", " "): value for part, value in parts.items()}
    monkeypatch.setattr(host, "_parts", lambda: changed)


def width(guess):
    return guess.high / guess.low


@pytest.mark.parametrize("change", [{"numpy": "9.0"}, {"cores": "1"}, {"thread_limits": "OMP_NUM_THREADS=1"}])
def test_the_history_is_carried_over_as_weaker_evidence(cli, store, monkeypatch, change):
    become(monkeypatch, cores="8", thread_limits="none")
    tracked(store, Forest(), [10.0] * 3)
    before = estimate(Forest(), X, y, name="nightly")
    become(monkeypatch, **change)
    after, [value] = estimate(Forest(), X, y, name="nightly"), change.values()
    assert (after.method, after.seconds) == ("history", pytest.approx(10)) and width(after) > width(before)
    assert f"→ {value}" in after.warnings[0] and f"→ {value}" in cli("history").out
    tracked(store, Forest(), [20.0] * 3)
    again = estimate(Forest(), X, y, name="nightly")
    assert (again.seconds, again.warnings, width(again)) == (
        pytest.approx(20),
        [],
        pytest.approx(width(before)),
    )


def test_lost_threads_are_in_the_interval_and_another_processor_has_no_say(store, monkeypatch):
    become(monkeypatch, cores="8", thread_limits="none")
    tracked(store, model := lightgbm.LGBMClassifier(verbose=-1), [10.0] * 3)
    become(monkeypatch, thread_limits="OMP_NUM_THREADS=1")
    guess = estimate(model, X, y, name="nightly")
    assert guess.method == "history" and guess.low < 10 and guess.high > 80
    become(monkeypatch, cpu="Another")
    assert estimate(model, X, y, name="nightly").method == "probe"


def test_a_boosters_version_is_part_of_its_fits(store, monkeypatch):
    tracked(store, model := lightgbm.LGBMClassifier(), [10.0] * 3)
    before, version = estimate(model, X, y), lightgbm.__version__
    monkeypatch.setattr(lightgbm, "__version__", "99.0")
    after = estimate(model, X, y)
    assert f"lightgbm: {version} → 99.0" in after.warnings[0] and width(after) > width(before)


def test_without_a_name_only_the_same_data_has_a_history(store):
    tracked(store, model := LogisticRegression(), [10.0] * 3)
    other = make_classification(300, 10, random_state=1)
    assert (
        estimate(model, X[:200], y[:200]).method
        == estimate(model, *other, name="nightly").method
        == "history"
    )
    assert estimate(model, *other).method == estimate(model, X, other[1]).method == "probe"


def test_a_fit_with_further_arguments_speaks_only_under_its_name():
    for _ in range(3):
        with track(model := LogisticRegression(), X, y, name="nightly"):
            model.fit(X, y, sample_weight=y + 1)
    assert [estimate(model, X, y, name=name).method for name in (None, "nightly")] == ["probe", "history"]


BLOCKS = {
    "cross-validation": lambda model: cross_val_score(model, X, y, cv=2),
    "and then a fit": lambda model: (cross_val_score(model, X, y, cv=2), model.fit(X, y)),
    "a loop": lambda model: [model.fit(X[fold::2], y[fold::2]) for fold in range(2)],
    "in workers": lambda model: cross_val_score(model, X, y, cv=2, n_jobs=2),
}


@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.slow
def test_several_fits_do_not_pass_for_one(cli, block):
    for _ in range(3):
        with track(model := LogisticRegression(), X, y, name="nightly"):
            BLOCKS[block](model)
    assert [fit["several"] for fit in cli("history", "--json").json["fits"]] == [True] * 3
    assert estimate(LogisticRegression(), X, y, name="nightly").method == "probe"


@contextmanager
def room_for(size):
    before, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_short_write_warns_and_a_held_lock_hangs_nothing(store, monkeypatch):
    tracked(store, model := LogisticRegression(), [1.0])
    [journal] = store.path.rglob("*.jsonl")
    with (
        pytest.warns(RuntimeWarning, match="disk is full"),
        room_for(journal.stat().st_size + 50),
        track(model, X, y),
    ):
        pass
    monkeypatch.setattr("fptc_store.json_lines._LOCK_PATIENCE", 0.05)
    with journal.open("ab") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with track(model, X, y):
            pass
    assert len(store.journal.read(this_host().fingerprint)) == 2


def test_drift_fails_the_check_until_its_remedy_is_taken(cli, store):
    name = "-it's $(nightly)"
    tracked(store, Forest(), [10.0] * 5, name)
    assert cli("history", "--check").status == 0
    tracked(store, Forest(), [20.0] * 3, name)
    drifted = cli("history", "--check", "--json")
    assert (drifted.status, drifted.json["drift"], cli("history").status) == (3, True, 0)
    remedy = re.search("`fptc-tui (.*)`", drifted.json["warnings"][0])[1]
    assert cli(*shlex.split(remedy)).status == cli("history", "--check").status == 0
    guess = estimate(Forest(), X, y, name=name)
    assert (guess.seconds, guess.warnings) == (pytest.approx(20), [])
    tracked(store, Forest(), [40.0] * 3, name)
    assert cli("history", "--check").status == 3 and cli("history", "--check", "--name", "typo").status == 2


def test_a_long_history_shows_its_latest(cli, store):
    fits = (
        TrackedFit(uuid4().hex, "a" * 12, "n", "SVC", {}, i, 1.0, 1 + i, 5, 2, 1.0, 1.0) for i in range(200)
    )
    store.journal.append(this_host(), fits)
    shown = cli("history").out
    assert shown.count("SVC") == 30 and " 200 " in shown and "latest 30 of 200 fits" in shown
    assert [cli("history", *words).out.count("SVC") for words in (["--all"], ["--limit", 70])] == [200, 70]
    assert len(cli("history", "--json").json["fits"]) == 200
