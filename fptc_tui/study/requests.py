"""What a user asks the runner for, checked before anything starts."""

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from msgspec import Struct
from msgspec.structs import replace

from fptc_store import Protocol
from fptc_store.records import StudyModel
from fptc_tui.analysis.rough_cost import rough_seconds
from fptc_tui.data.options import BUNDLED_CLASSIFICATION, ReadOptions, expand
from fptc_tui.errors import InputError
from fptc_tui.measure.limits import free_memory
from fptc_tui.text import counted, duration, size

MODELS: tuple[StudyModel, ...] = ("logreg", "forest")
PRESETS = {
    "quick": (Protocol((50, 150, 400, 1000), (100, 400, 700, 1000), 1000, 1000), 3),
    "standard": (Protocol((501, 1002, 2004, 3006, 4008), (100, 700, 1300, 1900), 6167, 10_000), 3),
    "paper": (Protocol(tuple(range(501, 9520, 501)), tuple(range(100, 6101, 1000)), 6167, 10_000), 20),
}
DEFAULT_RUNS = 5
MAX_FITS = 100_000
MIN_ROWS = 20  # fewer may well hold one class only
_MIN_POOL_FEATURES = 4  # make_classification's informative and redundant columns


class Calibrate(Struct, frozen=True, tag="calibrate"):
    preset: str
    models: tuple[StudyModel, ...]
    protocol: Protocol
    rounds: int
    fresh: str = ""  # a token that names the new runs, so that they too can be resumed

    kind = "calibrate"

    @property
    def total(self) -> int:
        return len(self.models) * self.rounds * len(self.protocol.features) * len(self.protocol.rows)

    @property
    def subject(self) -> tuple[object, ...]:
        return self.models, self.protocol

    def rough_seconds(self) -> float:
        protocol = self.protocol
        return self.rounds * sum(
            rough_seconds(model, rows, features, trees=protocol.trees)
            for model in self.models
            for features in protocol.features
            for rows in protocol.rows
        )

    def title(self) -> str:
        return f"{self.preset} calibration of {' and '.join(self.models)}"

    def outline(self) -> str:
        groups, sizes = len(self.protocol.features), len(self.protocol.rows)
        return (
            f"{counted(self.total, 'fit')}: {counted(len(self.models), 'model')} × {counted(groups, 'group')}"
            f" × {counted(sizes, 'size')} × {counted(self.rounds, 'round')},"
            f" roughly {duration(self.rough_seconds())}"
        )


class Evaluate(Struct, frozen=True, tag="evaluate"):
    sources: tuple[str, ...]
    models: tuple[StudyModel, ...]
    runs: int
    options: ReadOptions
    fresh: str = ""

    kind = "evaluate"

    @property
    def total(self) -> int:
        return len(self.sources) * len(self.models) * self.runs

    @property
    def subject(self) -> tuple[object, ...]:
        return self.models, self.sources, self.options

    def title(self) -> str:
        return f"evaluation of {' and '.join(self.models)} on {counted(len(self.sources), 'dataset')}"

    def outline(self) -> str:
        return (
            f"{counted(self.total, 'fit')}: {counted(len(self.sources), 'dataset')}"
            f" × {counted(len(self.models), 'model')} × {counted(self.runs, 'run')}"
        )


Request = Calibrate | Evaluate


def _models(names: Sequence[str]) -> tuple[StudyModel, ...]:
    return tuple(model for model in MODELS if model in names or not names)


def _check_total(request: Request) -> None:
    if request.total > MAX_FITS:
        raise InputError(f"That is {request.total:,} fits, and the limit is {MAX_FITS:,}. Ask for fewer.")


def calibration(
    preset: str = "quick",
    models: Sequence[str] = (),
    rounds: int | None = None,
    fresh: bool = False,
    free_bytes: int | None = None,
    **settings: Any,
) -> Calibrate:
    """Make a request from a preset, with each of the `settings` that is not None in place of its own.

    `free_bytes` are those of the machine that will run it, if that is not this one.
    """
    base, preset_rounds = PRESETS[preset]
    given = {name: value for name, value in settings.items() if value is not None}
    protocol = replace(base, **given)
    needed = {"pool_rows": max(protocol.rows), "pool_features": max(*protocol.features, _MIN_POOL_FEATURES)}
    for name, least in needed.items():
        if name in given and given[name] < least:
            raise InputError(f"--{name.replace('_', '-')} must be at least {least:,} for these sizes.")
        if name not in given:
            # The larger presets keep the paper's dataset; quick makes just as much as it uses.
            pool = least if preset == "quick" else max(least, getattr(base, name))
            protocol = replace(protocol, **{name: pool})
    if len(protocol.rows) < 2:
        raise InputError("A slope needs at least two different row counts. Give more, like 100,500,1000.")
    if min(protocol.rows) < MIN_ROWS:
        raise InputError(f"Each row count must be at least {MIN_ROWS}, so that both classes appear.")
    memory = 3 * 8 * protocol.pool_rows * protocol.pool_features
    if memory > (free_bytes := free_bytes or free_memory()):
        raise InputError(
            f"The synthetic dataset needs about {size(memory)} of memory and {size(free_bytes)} is free. "
            "Choose fewer rows or features."
        )
    name = preset if protocol == base else "custom"
    request = Calibrate(
        name, _models(models), protocol, rounds or preset_rounds, uuid4().hex if fresh else ""
    )
    _check_total(request)
    return request


def evaluation(
    data: Sequence[str] = (),
    models: Sequence[str] = (),
    runs: int = DEFAULT_RUNS,
    options: ReadOptions | None = None,
    fresh: bool = False,
) -> Evaluate:
    named = data or [f"sklearn:{name}" for name in BUNDLED_CLASSIFICATION]
    sources = tuple(dict.fromkeys(source for name in named for source in expand(name)))
    request = Evaluate(sources, _models(models), runs, options or ReadOptions(), uuid4().hex if fresh else "")
    _check_total(request)
    return request
