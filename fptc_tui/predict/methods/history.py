"""Learn from the user's own fits of the same job."""

import math
import re
import sys
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from fptc_store import Host, Store, TrackedFit, digest
from fptc_tui.analysis import priors
from fptc_tui.analysis.trend import ENOUGH_FITS, drift_warning, since_accepted, trend
from fptc_tui.data.shape import Shape
from fptc_tui.data.signature import signature
from fptc_tui.measure.carrying import Carried, carried_fits
from fptc_tui.measure.host import this_host
from fptc_tui.predict.composites.structure import estimators_in, innermost
from fptc_tui.predict.core.estimators import scikit_learn_class
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.core.work import Work
from fptc_tui.warning import CodedWarning

# Stored fits are keyed by the other parameters, so a change here would orphan them.
_NOT_IN_THE_KEY = ("random_state", "verbose", "verbosity", "memory")
_FURTHEST_GROWTH = 3
_THREADS_POWER = 0.5  # midway between threads that bought nothing and threads that bought their number
_SERIAL = "RandomForest", "ExtraTree", "DecisionTree", "GradientBoosting", "AdaBoost", "SV", "LinearSV"
_CARRIED = CodedWarning(
    "other-conditions",
    "This is from fits made under other conditions ({}), so the interval is wider until three more are "
    "tracked. The method `probe` measures afresh.",
)


def describe(model: Any) -> tuple[str, dict[str, str]]:
    """Return its class and its parameters, as text that is the same in every process."""

    def text(value: Any) -> str:
        if hasattr(value, "get_params") and not isinstance(value, type):
            return type(value).__name__  # its own parameters are listed beside it
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(text, value[:50]))}]"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key}: {text(item)}" for key, item in list(value.items())[:50]) + "}"
        if isinstance(value, set | frozenset):
            return f"set of {len(value)}"
        if getattr(value, "shape", ()):
            return f"array{value.shape}"  # it may be made of the data, which is never stored
        return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))[:200]

    params = model.get_params(deep=True).items()
    kept = {key: text(value) for key, value in params if key.rpartition("__")[2] not in _NOT_IN_THE_KEY}
    return type(model).__name__, kept


def job_of(name: str, params: dict[str, str], shape: Shape) -> str:
    return digest(name, params, shape.sparse, shape.itemsize)


def libraries_of(model: Any) -> dict[str, str]:
    """Return the versions of the installed packages, beyond scikit-learn, whose estimators it holds."""
    packages = {
        kind.__module__.partition(".")[0] for each in estimators_in(model) for kind in type(each).__mro__
    }
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in sorted(packages)}
    return {
        name: version
        for name, version in versions.items()
        if isinstance(version, str) and name not in ("sklearn", "__main__")
    }


def _alike(fits: Sequence[Carried], shape: Shape, name: str | None, data: str | None) -> list[Carried]:
    """Pick single fits on data like this. A name vouches for the data; without one it must start the same."""
    found = [
        each
        for each in fits
        if not (fit := each.fit).several
        and (fit.name == str(name) if name is not None else data is not None and fit.data == data)
        and abs(math.log(fit.features / shape.features)) < (0.5 if shape.sparse else 0.1)
        and abs(fit.classes - shape.classes) <= 0.2 * shape.classes
        and abs(fit.density - shape.density) < 0.02 + 0.25 * shape.density
    ]
    return found if len({each.fit.name for each in found}) == 1 else []


def _threads(host: Host) -> int:
    stated = re.findall(r"=(\d+)", host.parts.get("thread limits", ""))
    return max(min([Machine.of(host).cores, *map(int, stated)]), 1)


def _lost_threads(model: Any, then: Host, now: Host) -> float:
    """Find what fewer threads cost it, as a logarithm. That is 0 for a model that says it uses one."""
    jobs = [each.n_jobs for each in estimators_in(model) if hasattr(each, "n_jobs")]
    if scikit_learn_class(innermost(model)).startswith(_SERIAL) and all(count in (None, 1) for count in jobs):
        return 0.0
    return math.log(_threads(then) / _threads(now))


def _work(fits: Sequence[TrackedFit], rows: int) -> Work | None:
    """Find Work from fits, or None unless there are enough at sizes near enough."""
    recent = since_accepted(fits)[-10:]
    if len(recent) < ENOUGH_FITS or min(abs(math.log(rows / fit.rows)) for fit in recent) > math.log(
        _FURTHEST_GROWTH
    ):
        return None
    line = trend(recent, rows)
    return Work(
        line.seconds, line.growth, rounds=recent[-1].iterations, evidence="history", spread=line.spread
    )


def by_history(spec: FitSpec, name: str | None, store: Store, data: str | None = None) -> Work | None:
    """Find Work from fits under today's conditions, or else from earlier ones too, with less trust.

    `data` is the signature, for a spec without its X.
    """
    if spec.fit_params and name is None:  # nothing says that the tracked fits were given the same
        return None
    model, rows, here = spec.model, spec.shape.rows, this_host()
    found = carried_fits(store, here, job_of(*describe(model), spec.shape))
    if found and name is None and spec.X is not None:
        data = signature(spec.X, spec.y)
    found = _alike(found, spec.shape, name, data)
    libraries = libraries_of(model) if found else {}
    own = [each.fit for each in found if not each.changes(here, libraries)]
    if work := _work(own, rows):
        return work.warned(CodedWarning("drift", drift)) if (drift := drift_warning(own)) else work
    found = found[-10:]
    shifts = [_THREADS_POWER * _lost_threads(model, each.host, here) for each in found]
    shifted = [
        replace(each.fit, seconds=each.fit.seconds * math.exp(shift))
        for each, shift in zip(found, shifts, strict=True)
    ]
    if not (work := _work(shifted, rows)):
        return None
    changes = dict.fromkeys(change for each in found for change in each.changes(here, libraries))
    return work.widened(priors.OTHER_CONDITIONS_SPREAD + max(map(abs, shifts))).warned(
        _CARRIED.format("; ".join(changes))
    )
