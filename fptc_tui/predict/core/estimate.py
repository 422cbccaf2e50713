"""The answer."""

from dataclasses import dataclass, field, replace
from pathlib import PurePath

from fptc_tui.slurm.placement import GPU_OPTIONS
from fptc_tui.slurm.sizing import START_SECONDS, as_options, script_memory
from fptc_tui.tree import Node
from fptc_tui.warning import code_of

_PYTHON_BYTES = 300e6
_LOADING_COPIES = 3
_MEMORY_MARGIN = 1.5
_LOADED_BYTES_PER_SECOND = 20e6  # from a CSV file, for data that we have not seen loaded


@dataclass(frozen=True)
class Stop:
    """Why a rehearsal ended before the code did."""

    reason: str
    file: str | None = None
    line: int | None = None
    stderr: tuple[str, ...] = ()  # the last lines that the code printed there


@dataclass(frozen=True)
class Blocked:
    """Something that rehearsed code tried to do, and that did not happen as it really would."""

    what: str
    file: str | None
    line: int | None
    remedy: str
    harmless: bool = False  # otherwise the answer is incomplete

    def __str__(self) -> str:
        where = f" at {PurePath(self.file).name}:{self.line}" if self.file else ""
        return f"Blocked{where}: {self.what}. {self.remedy}"


@dataclass(frozen=True)
class Estimate:
    """A predicted time.

    `low` to `high` is a 90% interval. `breakdown` has a workflow's steps or candidates, dearest first.
    """

    seconds: float
    low: float
    high: float
    method: str
    cost_seconds: float
    peak_bytes: int
    warnings: list[str]
    breakdown: list[tuple[str, float]]
    complete: bool = True  # False if part of the work could not be priced
    measured: bool = False  # the whole fit was run and timed
    cores: int = 1  # that the fit keeps busy
    model: str = ""
    rows: int = 0
    features: int = 0
    data_bytes: int = 0
    tree: list[Node] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)  # the files that rehearsed code would write or remove
    stopped: Stop | None = None
    blocked: list[Blocked] = field(default_factory=list)
    sandbox: str | None = None  # the kind that the code ran in
    partition: str | None = None
    host: str | None = None  # its label, if it is not this one
    device: str | None = None  # the GPU that rehearsed code ran on
    device_peak_bytes: int | None = None
    codes: tuple[str, ...] = field(default=(), repr=False)  # internal, as is all that follows
    sbatch_options: dict[str, str] = field(default_factory=dict, repr=False)
    load_seconds: float | None = field(default=None, repr=False)  # of the data, where that was timed
    whole_process: bool = field(default=False, repr=False)  # `peak_bytes` are Python's too

    @property
    def warning_codes(self) -> list[str]:
        return list(self.codes or map(code_of, self.warnings))

    def for_the_user(self) -> "Estimate":
        """Return it with plain texts for its warnings, as YAML and the like refuse a subclass."""
        return replace(self, warnings=list(map(str, self.warnings)), codes=tuple(self.warning_codes))

    @property
    def dearest(self) -> str | None:
        return self.breakdown[0][0] if self.breakdown else None

    def meets(self, deadline: float) -> bool:
        return self.complete and self.high <= deadline

    def sbatch(self, load_seconds: float | None = None) -> str:
        """Return slurm's limits for a job that loads the data and fits. An incomplete answer sets no time."""
        known = self.load_seconds if load_seconds is None else load_seconds
        loading = self.data_bytes / _LOADED_BYTES_PER_SECOND if known is None else known
        fitting = self.data_bytes + _MEMORY_MARGIN * self.peak_bytes
        memory = _PYTHON_BYTES + max(_LOADING_COPIES * self.data_bytes, fitting)
        limits = as_options(
            START_SECONDS + 2 * loading + self.high,
            script_memory(self.peak_bytes) if self.whole_process else memory,
        )
        where = {"partition": self.partition, **self.sbatch_options}
        if self.device and not any(key.startswith(GPU_OPTIONS) for key in where):
            where["gres"] = "gpu:1"
        lines = (
            f"#SBATCH --time={limits['time']}"
            if self.complete
            else "# The estimate is incomplete, so choose the time limit yourself.",
            f"#SBATCH --mem={limits['mem']}",
            f"#SBATCH --cpus-per-task={self.cores}",
            *(f"#SBATCH --{key}={value}" for key, value in where.items() if value),
        )
        return "\n".join(lines)
