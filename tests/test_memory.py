"""Memory is a bound, which counts every process once."""

import json
import re
import textwrap
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs

from fptc_tui import estimate
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.work import Part, Steps, Tasks, Work
from tests.helpers import fptc, model, needs_sandbox, run_python

# The parent holds 200 MB, which its three children share, and each of them takes 100 MB of its own.
POOL = """
    import multiprocessing, time
    import numpy as np

    shared = np.ones(25_000_000)

    def work(_):
        own = np.ones(12_500_000)
        together.wait()
        time.sleep(1.5)
        return own.sum() + shared.sum()

    together = multiprocessing.get_context("fork").Barrier(3)
    with multiprocessing.get_context("fork").Pool(3) as pool:
        pool.map(work, range(3), chunksize=1)
"""


def asked_bytes(lines):
    return int(re.search(r"--mem=(\d+)M", lines)[1]) * 2**20


def test_children_count_and_their_shared_pages_count_once():
    added = run_python(
        """
        import os
        from fptc_tui.measure.memory import ChildrenMeter
        shared, (ready, says), (waits, ends) = b"x" * 200_000_000, os.pipe(), os.pipe()
        for _ in range(3):
            if not os.fork():
                own = b"y" * 50_000_000
                os.close(ends), os.write(says, b"."), os.read(waits, 1), os._exit(0)
            os.read(ready, 1)
        (meter := ChildrenMeter(1)).look()
        print(meter.peak)
        """
    )
    assert 150e6 < int(added) < 190e6


@needs_sandbox
def test_a_rehearsal_counts_a_pools_workers(cli):
    Path("pool.py").write_text(textwrap.dedent(POOL))
    found = cli("predict", "--script", "pool.py", "--json").json
    assert 490e6 < found["peak_bytes"] < 750e6
    assert found["peak_low_bytes"] < found["peak_bytes"] < found["peak_high_bytes"]


def test_a_watched_job_counts_a_pools_workers():
    Path("pool.py").write_text(textwrap.dedent(POOL))
    assert fptc("watch", "--no-rehearsal", "pool.py").returncode == 0
    assert 490e6 < json.loads(fptc("jobs", "--json").stdout)["jobs"][0]["peak_bytes"] < 750e6


def test_the_neighbours_within_a_radius_are_measured_as_they_grow(warm):
    points, _ = make_blobs(60_000, centers=10, cluster_std=1, center_box=(-500, 500), random_state=0)
    dense = estimate(model("DBSCAN eps=8"), points)
    pairs = 8 * 60_000**2 / 10  # each row keeps the index of every other one in its blob
    assert dense.peak_bytes == pytest.approx(pairs, rel=0.35) and asked_bytes(dense.sbatch()) > pairs


def test_unknown_memory_is_said_in_the_sbatch_lines():
    known, unknown = (price(Work(9, peak_bytes=1e9, memory_known=each), Machine(2)) for each in (True, False))
    assert "not known" not in known.sbatch() and asked_bytes(known.sbatch()) > known.peak_high_bytes
    assert unknown.peak_high_bytes is None and "memory is not known" in unknown.sbatch()
    assert asked_bytes(unknown.sbatch()) > asked_bytes(known.sbatch())


@given(st.lists(st.floats(1, 1e10), min_size=1, max_size=4), st.integers(1, 8), st.floats(1, 100))
def test_the_bounds_enclose_the_peak_and_widen_with_more_rows(peaks, workers, ratio):
    fits = tuple(Part("fit", Work(1, peak_bytes=peak, evidence="trees"), 5) for peak in peaks)
    work = Steps((Part("search", Tasks(fits, workers=workers)),))
    now, grown = (price(each, Machine(4)) for each in (work, work.grown(ratio)))
    assert now.peak_low_bytes <= now.peak_bytes <= now.peak_high_bytes <= grown.peak_high_bytes
    assert now.peak_bytes >= int(max(peaks))


def test_a_childs_peak_between_two_full_looks_is_not_lost():
    seen = run_python(
        """
        import os, time
        from fptc_tui.measure.memory import ChildrenMeter
        (ready, says), (waits, goes), meter = os.pipe(), os.pipe(), ChildrenMeter(1e9)
        if not os.fork():
            os.close(goes), os.read(waits, 1), len(b"x" * 200_000_000)
            os.write(says, b"."), os.read(waits, 1), os._exit(0)
        meter.look(), os.write(goes, b"."), os.read(ready, 1), time.sleep(0.11), meter.look_if_due()
        print(meter.peak)
        """
    )
    assert 195e6 < int(seen) < 230e6
