"""The answer."""

import html
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

from fptc_tui.arguments import Duration, seconds_in
from fptc_tui.slurm.placement import GPU_OPTIONS
from fptc_tui.slurm.sizing import SPARE_BYTES, START_SECONDS, as_options, most_bytes
from fptc_tui.text import duration, memory_text, plain
from fptc_tui.tree import Node, line_name
from fptc_tui.warning import code_of

_PARTS_SHOWN = 6
_UNKNOWN_MEMORY = "# The peak memory is not known, so the next line is a guess, and may be far too low."
_PYTHON_BYTES = 300e6
_LOADING_COPIES = 3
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
        where = f" at {line_name((self.file, self.line or 0))}" if self.file else ""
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
    scale: float | None = None  # times its training data, that rehearsed code is priced for
    peak_low_bytes: int = 0
    peak_high_bytes: int | None = None  # None where the memory is not known
    idle_seconds: float | None = None  # on an idle machine, if this one was busy
    codes: tuple[str, ...] = field(default=(), repr=False)  # internal, as is all that follows
    sbatch_options: dict[str, str] = field(default_factory=dict, repr=False)
    uncorrected: tuple[float, float, float] | None = field(default=None, repr=False)  # low, seconds and high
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

    def meets(self, deadline: Duration) -> bool:
        """Say whether the upper bound is within a deadline, in seconds or such as "10m"."""
        return self.complete and self.high <= (
            deadline if isinstance(deadline, Real) else seconds_in(deadline, "deadline")
        )

    def __str__(self) -> str:
        subject = f" for {plain(self.model)}" if self.model else ""
        if not self.complete:
            return f"The time{subject} is unknown, but at least {duration(self.low)}."
        interval = f"90% interval {duration(self.low)} to {duration(self.high)}"
        memory = memory_text(self.peak_bytes)
        return f"About {duration(self.seconds)} ({interval}){subject}, with {memory} of memory."

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text("\n".join([str(self), *(f"Warning: {plain(each)}" for each in self.warnings)]))

    def _repr_html_(self) -> str:
        """Show it in a notebook: the sentence, a table of its dearest parts, and its warnings."""

        def line(tag: str, text: str) -> str:
            # The classes keep MathJax from reading a user's dollar signs as a formula.
            return f'<{tag} class="tex2jax_ignore mathjax_ignore">{html.escape(plain(text))}</{tag}>'

        rows = [
            (duration(each.seconds), line_name(each.place) if each.place else "", each.name)
            for each in self.tree
        ]
        rows = rows[:_PARTS_SHOWN] or [
            (duration(self.seconds) if self.complete else "unknown", "", self.model)
        ]
        table = [[line("th", text) for text in ("time", "where", "part")]]
        table += [[line("td", text) for text in row] for row in rows]
        cells = "".join(f"<tr>{''.join(row)}</tr>" for row in table)
        warnings = "".join(line("p", f"Warning: {each}") for each in self.warnings)
        return f"{line('p', str(self))}<table>{cells}</table>{warnings}"

    def sbatch(self, load_seconds: float | None = None) -> str:
        """Return slurm's limits for a job that loads the data and fits. An incomplete answer sets no time."""
        known = self.load_seconds if load_seconds is None else load_seconds
        loading = self.data_bytes / _LOADED_BYTES_PER_SECOND if known is None else known
        most = most_bytes(self.peak_bytes, self.peak_high_bytes)
        fitting = self.data_bytes + most
        memory = _PYTHON_BYTES + max(_LOADING_COPIES * self.data_bytes, fitting)
        limits = as_options(
            START_SECONDS + 2 * loading + self.high,
            most + SPARE_BYTES if self.whole_process else memory,
        )
        where = {"partition": self.partition, **self.sbatch_options}
        if self.device and not any(key.startswith(GPU_OPTIONS) for key in where):
            where["gres"] = "gpu:1"
        takes_memory = "mem" not in where  # it is empty there for a partition that refuses any
        lines = (
            f"#SBATCH --time={limits['time']}"
            if self.complete
            else "# The estimate is incomplete, so choose the time limit yourself.",
            *([_UNKNOWN_MEMORY] if self.peak_high_bytes is None and takes_memory else []),
            *([f"#SBATCH --mem={limits['mem']}"] if takes_memory else []),
            f"#SBATCH --cpus-per-task={self.cores}",
            *(f"#SBATCH --{key}={value}" for key, value in where.items() if value),
        )
        return "\n".join(lines)
