"""The partition that an answer is about, with its limits and the options that chose its nodes."""

from dataclasses import replace

from msgspec import Struct

from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.text import counted, duration
from fptc_tui.warning import CodedWarning


class Placed(Struct, frozen=True):
    partition: str
    host: str | None = None
    most_cores: int | None = None
    most_seconds: float | None = None
    options: dict[str, str] = {}  # of sbatch

    def applied_to(self, found: Estimate, cores: int | None) -> Estimate:
        """Name the partition in an answer, and warn where the answer is beyond its limits."""
        texts = []
        if cores and self.most_cores and cores > self.most_cores:
            texts.append(f"No node of {self.partition} has more than {counted(self.most_cores, 'core')}.")
        if self.most_seconds and found.high > self.most_seconds:
            texts.append(f"It may outlast {self.partition}'s time limit of {duration(self.most_seconds)}.")
        warnings = [*found.warnings, *(CodedWarning("partition-limit", text) for text in texts)]
        where = {"partition": self.partition, "host": self.host, "sbatch_options": self.options}
        return replace(found, warnings=warnings, **where)  # type: ignore[arg-type]
