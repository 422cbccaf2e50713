"""From a question to its answer. Python, the command line and the app all come through here."""

import math
import time
from dataclasses import dataclass, replace

from fptc_tui.predict.composites.outline import outline
from fptc_tui.predict.composites.structure import estimators_in, innermost
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.scaling import by_cores, with_advice
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.core.work import Tree
from fptc_tui.predict.families.catalogue.family import pair_bytes
from fptc_tui.predict.families.family import FORMULA_THREADS
from fptc_tui.predict.methods.choice import Question, find_work
from fptc_tui.predict.options import may_probe
from fptc_tui.text import size

_CURVE_POINTS = 16


@dataclass(frozen=True)
class Answer:
    """The Work of a question, which can be priced again at any size with no new probe."""

    question: Question
    work: Tree
    machine: Machine

    def _memory_ratio(self, rows: int) -> float:
        """A family's formula knows its ceilings, such as a kernel cache."""
        model, shape = innermost(self.question.spec.model), self.question.spec.shape
        outlines = (
            outline(FitSpec(model, replace(shape, rows=n)), self.machine, 0) for n in (shape.rows, rows)
        )
        before, after = (max(price(work, self.machine).peak_bytes, 1) for work in outlines)
        return after / before

    def work_on(self, rows: int) -> Tree:
        own = self.question.spec.shape.rows
        return self.work if rows == own else self.work.grown(rows / own, self._memory_ratio(rows))

    def scaling(self, rows: int) -> dict[int, Estimate]:
        return by_cores(self.work_on(rows), self.machine)

    def estimate(self, rows: int | None = None) -> Estimate:
        """With `rows`, for the data grown or cut to that many."""
        spec = self.question.spec
        shape = replace(spec.shape, rows=rows or spec.shape.rows)
        work = self.work_on(shape.rows)
        priced = with_advice(price(work, self.machine), work, self.machine, bool(self.question.cores))
        unloaded = shape.bytes - (0 if spec.X is None else spec.shape.bytes)
        free = max(self.machine.free_bytes - max(unloaded, 0), 0)
        pairs = max(pair_bytes(each, shape) for each in (innermost(spec.model), *estimators_in(spec.model)))
        if pairs > free and not hasattr(spec.model, "max_samples"):  # bagging may draw few rows
            priced.warnings.append(
                f"This fit holds a matrix of all pairs of rows, for which it needs about {size(pairs)} of "
                f"memory, and the host or its cgroup has {size(free)} free. Use at most "
                f"{int(shape.rows * math.sqrt(free / pairs)):,} rows, or a method that approximates it."
            )
        elif priced.peak_bytes > free:
            priced.warnings.append(
                f"This fit needs about {size(priced.peak_bytes)} of memory beyond its data, and the host "
                f"or its cgroup has {size(free)} free. "
                "Use fewer rows, float32, a smaller model or a lower n_jobs."
            )
        return replace(
            priced,
            cost_seconds=time.monotonic() - self.question.start,
            model=type(spec.model).__name__,
            rows=shape.rows,
            features=shape.features,
            data_bytes=int(shape.bytes),
            host=self.question.host.label if self.question.host else None,
        )

    def curve(self, asked: int) -> dict[int, Estimate]:
        """By rows, around both the data's own and those asked about."""
        rows = self.question.spec.shape.rows
        least, most = max(min(rows, asked) / 4, 2), max(8 * rows, 2 * asked)
        sizes = {
            round(least * (most / least) ** (step / (_CURVE_POINTS - 1))) for step in range(_CURVE_POINTS)
        }
        return {size: price(self.work.grown(size / rows), self.machine) for size in sorted(sizes | {rows})}


def answer(question: Question, rows: int | None = None) -> Answer:
    """`rows` are those that will be asked of the answer. A formula is best given them from the start."""
    spec = question.spec
    by_formula = question.method in ("model", "fptc") or question.host
    if rows and rows != spec.shape.rows and by_formula and not spec.fit_params:
        question = replace(question, spec=FitSpec(spec.model, replace(spec.shape, rows=rows)))
    machine = question.machine()
    work = find_work(question, machine)
    if not (question.can_probe and may_probe(question.method)):
        machine = replace(machine, timed_cores=FORMULA_THREADS)
    if question.cores:
        machine = machine.with_cores(question.cores)
    return Answer(question, work, replace(machine, free_bytes=question.free_bytes or machine.free_bytes))
