"""Slurm's own commands, which answer without accounting."""

import os
import shutil
import subprocess
from functools import cache

from fptc_tui.errors import FptcError, InputError

_PATIENCE = 60
# The user's filters and formats.
_RESHAPING = "SQUEUE_", "SINFO_", "SCANCEL_", "SCONTROL_", "SLURM_TIME_FORMAT"


class SlurmError(FptcError):
    pass


def is_installed() -> bool:
    return shutil.which("sbatch") is not None


def chosen_cluster() -> dict[str, str]:
    """Return the variable that sends every Slurm command to the one cluster that the user has chosen."""
    # sbatch alone reads the first, so without this a job could go to one cluster and its scancel to another.
    name = os.environ.get("SBATCH_CLUSTERS") or os.environ.get("SLURM_CLUSTERS")
    if name and ("," in name or name == "all"):
        raise InputError(f"Slurm is told to use the clusters {name!r}. Choose one, with SLURM_CLUSTERS=NAME.")
    return {"SLURM_CLUSTERS": name} if name else {}


def ask(*words: str) -> list[str]:
    """Return the lines that a command prints."""
    if not shutil.which(words[0]):
        raise SlurmError(f"Slurm's `{words[0]}` is not on this machine. Ask from a cluster's login node.")
    unwanted = *_RESHAPING, "SLURM_CLUSTERS"
    environment = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    try:
        done = subprocess.run(
            words,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            env=environment | chosen_cluster(),
            timeout=_PATIENCE,
            start_new_session=True,  # a second Ctrl-C must not stop a `scancel`
        )
    except subprocess.TimeoutExpired as error:
        raise SlurmError(f"Slurm did not answer `{words[0]}` within {_PATIENCE} s.") from error
    if done.returncode:
        raise SlurmError(f"Slurm does not answer: {last_line(done.stderr)}")
    return done.stdout.splitlines()


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def seconds_in(clock: str) -> float | None:
    """Read `[DAYS-][HOURS:]MINUTES:SECONDS`, or return None for a word such as `infinite`."""
    days, _, rest = clock.rpartition("-")
    amounts = [*reversed(rest.split(":"))]
    if not all(amount.isdecimal() for amount in (*amounts, days or "0")):
        return None
    return int(days or 0) * 86400 + sum(int(amount) * 60**place for place, amount in enumerate(amounts))


@cache
def _configuration(*_: str | None) -> dict[str, str]:
    settings = (line.partition("=") for line in ask("scontrol", "show", "config"))
    return {key.strip(): value.strip() for key, _, value in settings}


def configuration() -> dict[str, str]:
    """Return the cluster's settings, which are asked for once."""
    return _configuration(os.environ.get("SLURM_CONF"), *chosen_cluster().values())


def cluster_name() -> str:
    """Name this cluster. Clusters that share a home folder give out the same job ids."""
    return configuration().get("ClusterName", "")
