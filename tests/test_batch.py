"""What we tell Slurm, worked out with no cluster."""

import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fptc_store.jobs import Allocation, Job
from fptc_store.submissions import Priced, Submission
from fptc_tui.cli.submit import parse_time_limit
from fptc_tui.slurm import batch
from fptc_tui.slurm.sizing import memory_limit, time_limit
from fptc_tui.text import parse_memory

PRICED = Priced(1000, 500, 2000, 10**9, True)


def ran(seconds=1000, peak=10**9, ending="COMPLETED", conditions="same"):
    state = "done" if ending == "COMPLETED" else "failed"
    outcome = Job("a" * 12, "", "", 1, 0, 0, state, seconds, peak_bytes=peak)
    asked = Allocation("p", 1, 2040, 2 * 10**9)
    return Submission(
        "a" * 12, "", 0, "b" * 12, conditions, asked, "", PRICED, outcome=outcome, ending=ending
    )


@given(
    st.lists(st.binary().map(lambda raw: os.fsdecode(raw.replace(b"\0", b""))) | st.text("'\"$(`\\\n\r%j )"))
)
def test_bash_reads_each_word_as_it_was_given(words):
    line = "printf '%s\\0' first " + " ".join(map(batch.quoted, words))
    printed = subprocess.run(["bash", "-c", line], capture_output=True, check=True).stdout
    assert "\n" not in line and printed.split(b"\0")[1:-1] == list(map(os.fsencode, words))


def test_limits_are_read_as_sbatch_reads_them():
    times = {"90": 5400, "1:30": 90, "1:30:00": 5400, "1-12": 129_600, "1-0:30": 88_200, "2h": 7200}
    assert {text: parse_time_limit(text) for text in times} == times
    assert list(map(parse_memory, ("800", "16G", "1.5gb"))) == [800 * 2**20, 16 * 2**30, 3 * 2**29]


def test_limits_follow_what_earlier_runs_used():
    assert time_limit(PRICED, [], "same") == 2030
    assert time_limit(PRICED, [ran(400), ran(600)], "same") == 30 + 1.35 * 600
    assert time_limit(PRICED, [ran(600)], "edited") == 30 + 1.7 * 600
    assert memory_limit(PRICED, [ran(peak=4e9)], "same", 0) == 5.05e9


def test_limits_grow_with_the_rehearsal_and_after_a_death():
    assert time_limit(Priced(2000, 1000, 4000, 1, True), [ran(600)], "same") == 30 + 1.35 * 1200
    assert time_limit(Priced(9000, 4500, 18_000, 1, True), [ran(600)], "same") == 18_030
    assert time_limit(PRICED, [ran(ending="TIMEOUT"), ran(600)], "same") == 4080
    assert memory_limit(PRICED, [ran(ending="OUT_OF_MEMORY")], "same", 0) == 4e9


def test_an_incomplete_price_bounds_nothing_unless_the_same_job_has_run():
    unknown = Priced(1, 1, 1, 10**8, False)
    assert time_limit(unknown, [], "same") is time_limit(unknown, [ran()], "edited") is None
    assert time_limit(unknown, [ran()], "same") == 1380 and memory_limit(unknown, [], "same", 7e9) == 7e9


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("submit t.py", "--partition"),
        ("submit --partition a,b t.py", "one partition"),
        ("submit --partition a --time soon t.py", "--time"),
        ("submit --partition a --mem lots t.py", "--mem"),
        ("submit --partition a --sbatch time=5 t.py", "as --time"),
        ("submit --partition a --sbatch=-N2 t.py", "long name"),
        ("submit --partition a --account x\nrm t.py", "line break"),
        ("submit --partition a missing.py", "no script"),
        ("predict sklearn:iris --model forest --account x", "needs --partition"),
        ("predict sklearn:iris --model forest --partition a --host b", "Choose one"),
        ("predict missing.csv --model forest --partition a", "no such file"),
        ("calibrate --nodes 2", "needs --partition"),
    ],
)
def test_bad_input_is_refused_before_slurm_is_asked(cli, words, said):
    refused = cli(*words.split(" "))
    assert refused.status == 2 and said in refused.err


def test_a_missing_extra_and_a_missing_slurm_are_named(cli, monkeypatch):
    words = "predict", "sklearn:iris", "--model", "forest", "--partition", "big"
    monkeypatch.setenv("PATH", "")
    assert "login node" in cli(*words).err
    batch._executor_class.cache_clear()
    monkeypatch.setitem(sys.modules, "submitit", None)
    assert "pip install 'fptc-tui[slurm]'" in cli(*words).err
