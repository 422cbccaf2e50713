"""The limits that `submit` asks for, against what the jobs use, on the tests' Slurm.

Run it again to carry on. A script's second run has learned from its first.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import ROOT, Results, file_of, median, show, table

_SCRIPTS = ROOT / "benchmarks" / "scripts"
_EXAMPLE = ROOT / "examples" / "train_flights.py"
_LONG_SECONDS = 300
# A script, its dataset, its further arguments, and the partition of each of its runs.
CASES = [
    (_SCRIPTS / "intents.py", "banking77", [], ["big", "big", "small"]),
    (_SCRIPTS / "bake_off.py", "magic", [], ["big", "big"]),
    (_SCRIPTS / "bake_off.py", "sick", [], ["small"]),
    (_SCRIPTS / "out_of_fold.py", "connect4", [], ["big", "big"]),
    (_SCRIPTS / "house_prices.py", "california_housing", [], ["big", "big"]),
    (_SCRIPTS / "house_prices.py", "abalone", [], ["small"]),
    (_SCRIPTS / "explain.py", "casp", [], ["big", "big"]),
    (_SCRIPTS / "monthly.py", "flights", [], ["big", "small"]),
    (_SCRIPTS / "campaign.py", "bank_marketing", [], ["big", "big"]),
    (_SCRIPTS / "explain.py", "abalone", [], ["small"]),
    (_EXAMPLE, "flights", ["--trials", "60"], ["big", "big"]),
]


def _run(folder: str, script: Path, arguments: list[str], partition: str) -> dict:
    command = [sys.executable, "-m", "fptc_tui", "--store", "store"]
    words = "submit", "--partition", partition, "--wait", str(script), *arguments
    done = subprocess.run([*command, *words], cwd=folder, capture_output=True, text=True)
    if "Queued" not in done.stdout:
        sys.exit(done.stderr)
    listed = subprocess.run([*command, "jobs", "--json"], cwd=folder, capture_output=True, check=True)
    job = json.loads(listed.stdout)["jobs"][0]
    return {key: job[key] for key in ("state", "cause", "elapsed", "peak_bytes", "allocation")}


def tables() -> dict[str, str]:
    jobs = [job for case in Results("submitting").cases.values() for job in case["jobs"]]
    groups = {
        "first runs": [job for job in jobs if not job["again"]],
        "second runs": [job for job in jobs if job["again"]],
        "of 5 minutes or more": [job for job in jobs if job["elapsed"] >= _LONG_SECONDS],
        "all": jobs,
    }
    rows = [
        [
            name,
            len(own),
            sum(job["state"] == "done" for job in own),
            median((job["peak_bytes"] / job["allocation"]["memory_bytes"] for job in own), ".0%"),
            median((job["elapsed"] / job["allocation"]["seconds"] for job in own), ".0%"),
        ]
        for name, own in groups.items()
    ]
    return {
        "submitting": table(("jobs", "count", "ended within their limits", "memory used", "time used"), rows)
    }


def main() -> None:
    environment = dict(os.environ)
    from tests.cluster import running

    for name in os.environ.keys() - environment.keys():  # the tests put idle threads to sleep; users don't
        del os.environ[name]
    results = Results("submitting")
    with running() as cluster:
        os.environ["SLURM_CONF"] = str(cluster.configuration)
        for script, data, more, partitions in CASES:
            if results.lacks(key := f"{script.name} on {data}", None):
                with tempfile.TemporaryDirectory() as folder:
                    jobs = [
                        _run(folder, script, [str(file_of(data)[0]), *more], each)
                        | {"again": each in partitions[:i]}
                        for i, each in enumerate(partitions)
                    ]
                results.add(key, jobs=jobs)
                print(key, jobs, file=sys.stderr)
    show(tables()["submitting"])


if __name__ == "__main__":
    main()
