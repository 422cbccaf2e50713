"""Who does the work."""

import math
from dataclasses import dataclass, field, replace

from fptc_store import Host
from fptc_tui.analysis.correction import Correction
from fptc_tui.analysis.cost_model import Rates
from fptc_tui.measure import limits


@dataclass(frozen=True)
class Machine:
    cores: int
    free_bytes: float = math.inf
    rates: Rates = field(default_factory=Rates)
    timed_cores: int | None = None  # that the Work was timed on, if not on these
    is_allocated: bool = False  # the work will have its cores to itself, whatever load it was timed at
    correction: Correction | None = None  # from this host's own outcomes

    def with_cores(self, cores: int) -> "Machine":
        return replace(self, cores=cores, timed_cores=self.timed_cores or self.cores)

    @classmethod
    def here(cls) -> "Machine":
        import joblib  # only now, as a script's worker needs no library of ours

        # joblib reads only the top cgroup, and systemd sets its quotas further down.
        return cls(min(joblib.cpu_count(), limits.allotted_cores()), limits.free_memory())

    @classmethod
    def of(cls, host: Host) -> "Machine":
        """Return another host, as its fingerprint describes it."""
        cores, gibibytes = host.parts.get("cores", ""), host.parts.get("memory", "").partition(" ")[0]
        return cls(
            max(int(cores), 1) if cores.isdecimal() else 1,
            int(gibibytes) * 2**30 if gibibytes.isdecimal() else math.inf,
        )
