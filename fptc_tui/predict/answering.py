"""From a question about one fit to its answer."""

import math
import time
from bisect import bisect_left
from dataclasses import dataclass, replace

from msgspec import structs

from fptc_tui.predict.composites.outline import outline
from fptc_tui.predict.composites.structure import estimators_in, innermost, is_search, path_to_innermost
from fptc_tui.predict.core.basis import Basis
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.scaling import by_cores, by_rows, with_advice
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.core.work import Part, Steps, Tree, Work
from fptc_tui.predict.families.catalogue.family import pair_bytes
from fptc_tui.predict.families.family import FORMULA_THREADS
from fptc_tui.predict.families.registry import rounds_parameter
from fptc_tui.predict.methods.choice import Question, find_work
from fptc_tui.predict.options import may_probe
from fptc_tui.predict.outcomes import host_correction
from fptc_tui.text import size
from fptc_tui.warning import CodedWarning


@dataclass(frozen=True)
class Answer:
    """The Work of a question, which can be priced again at any size with no new probe."""

    question: Question
    work: Tree
    machine: Machine

    def _memory_ratio(self, rows: int) -> float:
        """Find how memory grows to these rows, by a formula that knows ceilings such as a kernel cache."""
        model, shape = innermost(self.question.spec.model), self.question.spec.shape
        outlines = (
            outline(FitSpec(model, replace(shape, rows=n)), self.machine, 0) for n in (shape.rows, rows)
        )
        before, after = (max(price(work, self.machine).peak_bytes, 1) for work in outlines)
        return after / before

    def with_vectorising(self, work: Tree, rows: int) -> Tree:
        """Return the fit's work on that many rows, after that of turning their text into features."""
        if not (each := self.question.vectorising):
            return work
        steps = (
            Part(f"TF-IDF of {column!r}", Work(seconds * rows, evidence="measured"), kind="code")
            for column, seconds in each.items()
        )
        return Steps((*steps, Part(type(self.question.spec.model).__name__, work)), evidence=work.evidence)

    def work_on(self, rows: int) -> Tree:
        own = self.question.spec.shape.rows
        work = self.work if rows == own else self.work.grown(rows / own, self._memory_ratio(rows))
        return self.with_vectorising(work, rows)

    def rows_taking(self, seconds: float, least: int, most: int) -> int:
        """Return the rows at which the fit is expected to take that long."""
        own = self.question.spec.shape.rows

        def expected(rows: int) -> float:
            return price(self.work.grown(rows / own), self.machine).seconds

        return min(least + bisect_left(range(least, most + 1), seconds, key=expected), most)

    def scaling(self, rows: int) -> dict[int, Estimate]:
        return by_cores(self.work_on(rows), self.machine)

    def estimate(self, rows: int | None = None) -> Estimate:
        """Price it. With `rows`, that is for the data grown or cut to that many."""
        spec, loading = self.question.spec, self.question.load_seconds
        shape = replace(spec.shape, rows=rows or spec.shape.rows)
        work = self.work_on(shape.rows)
        priced = with_advice(price(work, self.machine), work, self.machine, bool(self.question.cores))
        unloaded = shape.bytes - (0 if spec.X is None else spec.shape.bytes)
        free = max(self.machine.free_bytes - max(unloaded, 0), 0)
        pairs = max(pair_bytes(each, shape) for each in (innermost(spec.model), *estimators_in(spec.model)))
        if pairs > free and not hasattr(spec.model, "max_samples"):  # bagging may draw few rows
            priced.warnings.append(
                CodedWarning(
                    "out-of-memory",
                    f"This fit holds a matrix of all pairs of rows, for which it needs about {size(pairs)} "
                    f"of memory, and the host or its cgroup has {size(free)} free. Use at most "
                    f"{int(shape.rows * math.sqrt(free / pairs)):,} rows, or a method that approximates it.",
                )
            )
        elif priced.peak_bytes > free:
            priced.warnings.append(
                CodedWarning(
                    "out-of-memory",
                    f"This fit needs about {size(priced.peak_bytes)} of memory beyond its data, and the host "
                    f"or its cgroup has {size(free)} free. "
                    "Use fewer rows, float32, a smaller model or a lower n_jobs.",
                )
            )
        return replace(
            priced,
            cost_seconds=time.monotonic() - self.question.start,
            model=type(spec.model).__name__,
            rows=shape.rows,
            features=shape.features,
            data_bytes=int(shape.bytes),
            load_seconds=loading and loading * shape.rows / spec.shape.rows,
            host=self.question.host.label if self.question.host else None,
        )

    def curve(self, asked: int) -> dict[int, Estimate]:
        rows = self.question.spec.shape.rows
        return by_rows(self.work_on(rows), self.machine, rows, asked)

    def basis(self, asked: int) -> Basis:
        shape = self.question.spec.shape
        growth = math.log(self._memory_ratio(4 * shape.rows), 4)
        basis = Basis.of(self.work_on(shape.rows), self.machine)
        sizes = {"rows": shape.rows, "asked_rows": asked, "data_bytes": shape.bytes}
        model = self.question.spec.model
        if name := rounds_parameter(innermost(model)):
            own = model.estimator if is_search(model) else model  # `--param` sets the searched estimator's
            basis = structs.replace(basis, rounds_parameter=path_to_innermost(own) + name)
        return structs.replace(basis, memory_growth=growth, load_seconds=self.question.load_seconds, **sizes)


def answer(question: Question, rows: int | None = None) -> Answer:
    """Answer a question.

    `rows` are those that will be asked of the answer. A formula is best given them from the start.
    """
    spec = question.spec
    by_formula = question.method in ("model", "fptc") or question.host
    if rows and rows != spec.shape.rows and by_formula and not spec.fit_params:
        question = replace(question, spec=FitSpec(spec.model, replace(spec.shape, rows=rows)))
    machine = question.machine()
    work = find_work(question, machine)
    if not (question.can_probe and may_probe(question.method)):
        machine = replace(machine, timed_cores=FORMULA_THREADS)
    elif work.evidence != "history":  # which is of this host's outcomes already
        correction = host_correction(question.store, question.budget)
        machine = replace(machine, is_allocated=question.is_allocated, correction=correction)
    if question.cores:
        machine = machine.with_cores(question.cores)
    return Answer(question, work, replace(machine, free_bytes=question.free_bytes or machine.free_bytes))
