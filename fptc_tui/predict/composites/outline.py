"""The Work of any model, from the shape of its data alone."""

import math
from dataclasses import replace

from fptc_tui.errors import InputError
from fptc_tui.measure.process import cause_of
from fptc_tui.predict.composites.candidates import read_search
from fptc_tui.predict.composites.structure import active_steps, is_pipeline, is_search
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.core.work import Part, Steps, Tree, Work
from fptc_tui.predict.families.family import NANOSECOND
from fptc_tui.predict.families.registry import family_of

_TRANSFORM_NANOSECONDS = 20


def _evidence(parts: list[Tree | None]) -> str:
    return "guess" if any(part and part.evidence == "guess" for part in parts) else "model"


def outline(spec: FitSpec, machine: Machine, until: float = math.inf) -> Tree:
    """Find Work by formula. A search's candidates are read until that time, on `time.monotonic`."""
    model, shape = spec.model, spec.shape
    if is_search(model):
        search = read_search(model, shape, spec.fit_params.get("groups"), until)
        fold = replace(shape, rows=search.fold_rows)
        models = (candidate.model for candidate in search.candidates)
        fits = [None if each is None else outline(FitSpec(each, fold), machine, until) for each in models]
        return search.work(fits, machine, _evidence(fits))
    if is_pipeline(model):
        *transformers, (name, final) = active_steps(model)
        transform = Work(shape.stored * _TRANSFORM_NANOSECONDS * NANOSECOND * machine.rates.slowness)
        last = Part(name, outline(FitSpec(final, shape), machine, until))
        parts = (*(Part(name, transform) for name, _ in transformers), last)
        return Steps(parts, (shape.bytes if transformers else 0), evidence=_evidence([last.work]))
    try:
        family = family_of(model)
        return family.on_one_worker(family.by_shape(model, shape, machine.rates), model)
    except (ArithmeticError, TypeError, ValueError) as error:
        raise InputError(
            f"{model!r:.300} cannot be priced ({cause_of(error)}). Check its parameters."
        ) from error
