"""The settings of one class of leaf: a few telling ones are probed, and the rest inferred from those."""

import math
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs
from threadpoolctl import threadpool_limits

from fptc_tui import log
from fptc_tui.analysis import priors
from fptc_tui.instrument.registry import adapter_of
from fptc_tui.measure.limits import pool_limit
from fptc_tui.measure.process import cause_of
from fptc_tui.predict.composites.outline import outline
from fptc_tui.predict.core.estimators import variant, workers
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import seconds_of
from fptc_tui.predict.core.sharing import claimed
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.boosters.settings import BoosterSettings, library_of
from fptc_tui.predict.families.registry import family_of, has_formula
from fptc_tui.predict.probing.budget import FLOOR_SECONDS, Budget
from fptc_tui.predict.probing.sampler import Sampler
from fptc_tui.predict.probing.threads import in_threads
from fptc_tui.predict.probing.trials import Trials
from fptc_tui.predict.rehearsal import estimator_probe
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.pricing.surrogate import Surrogate
from fptc_tui.predict.rehearsal.trace import Setting
from fptc_tui.warning import CodedWarning

_PROBING_SHARE = 0.028
_WHOLE_FROM = 0.6  # a probe that may take this share of a fit had better be the fit
_QUICK_SHARE = 0.03  # of a fit, to see that it is short enough to run whole
# However often a fit repeats, a probe of it learns little past the greater of these.
_AMPLE_SHARE = 0.15
_AMPLE_SECONDS = 2.0
_MOST_FAILURES = 3
_FAILED = CodedWarning("fit-failed", "A trial fit of {} failed ({}), and the real one may too.")


def _pools_limited(threads: int, cores: int) -> AbstractContextManager[Any]:
    """Limit the thread pools."""
    # A script may set OMP_NUM_THREADS before its imports, which here had already happened.
    limit = min(threads, pool_limit() or threads)
    return threadpool_limits(limit) if limit < cores else nullcontext()


def _for_probing(setting: Setting, cores: int) -> Any:
    model, library = setting.model, library_of(setting.model)
    if library:
        settings, quiet = BoosterSettings.of(model), adapter_of(type(model)).quiet_params
        fewer = setting.threads < min(settings.threads or cores, cores)
        return variant(model, **quiet, **{settings.name("threads"): setting.threads} if fewer else {})
    if setting.threads < claimed(workers(model), cores):
        return variant(model, n_jobs=setting.threads)
    return model


def _with_workers(work: Work, setting: Setting) -> Work:
    """Give Work the workers that the model asks for, whatever the probe was given."""
    if work.workers is None or not work.efficiency:
        return work
    return structs.replace(work, workers=family_of(setting.model).workers(setting.model))


class LeafPrices:
    def __init__(
        self, context: TraceContext, fits: dict[Setting, float], predicted: Counter[Setting], least: float
    ) -> None:
        """`least` is the seconds that its probes may take in any case."""
        self._least, self.latest_probe_seconds = least, 0.0
        self._context, self.settings = context, list(fits)
        self._counts, self._predicted = np.array(list(fits.values())), np.array([predicted[s] for s in fits])
        self._rough = np.array([setting.rough for setting in fits])
        self._surrogate = Surrogate(
            [
                {**s.params, **{f"data {k}": v for k, v in vars(s.data).items()}, "threads": s.threads}
                for s in fits
            ]
        )
        self._waiting = {i for i, s in enumerate(fits) if (type(s.model), s.data) in context.settings.held}
        self._timed = {i: self._from_timings(i) for i, setting in enumerate(fits) if setting.timings}
        # One that a stand-in predicts for still needs a probe's model.
        self._waiting -= {i for i in self._timed if not self._predicted[i]}
        self._has_stand_ins = type(self.settings[0].model) in context.settings.stood_in
        self.probed: dict[int, Work] = {}
        self.failures: list[str] = []
        self.wanted = self._surrogate.worth_probing()
        self._expected, self._variance = self._rough, np.ones(len(fits))
        if self._timed:
            self._infer()

    @property
    def known(self) -> int:
        """Count its probes. Fits that really ran count too, unless the larger ones had stand-ins."""
        return len(self.probed) + (0 if self._has_stand_ins else len(self._timed))

    def _from_timings(self, index: int) -> Work:
        """Price a setting by its real fits. The first also paid for first calls, so it counts only once."""
        setting, count = self.settings[index], max(float(self._counts[index]), 1)
        first, *later = setting.timings
        seconds = (first + (count - 1) * statistics.fmean(later or [first])) / count
        work = self._outline(setting)
        work = work.times(seconds / seconds_of(work, self._context.machine))
        return self._by_its_law(estimator_probe.certain(work), setting)

    def _by_its_law(self, work: Work, setting: Setting) -> Work:
        """Have it grow with the rows as its formula does, which knows the costs that do not."""
        larger = self._context.settings.on_rows(setting, priors.LAW_SPAN * setting.shape.rows)
        fixed = min(priors.CALL_SECONDS / work.seconds, 1)
        return work.growing_by(priors.LAW_SPAN, fixed + (1 - fixed) * larger / setting.rough)

    def _outline(self, setting: Setting) -> Work:
        work = outline(
            FitSpec(setting.model, setting.shape), replace(self._context.machine, cores=setting.threads)
        )
        assert isinstance(work, Work)
        return work

    def _machine(self, index: int) -> Machine:
        return replace(self._context.machine, cores=self.settings[index].threads)

    @property
    def seconds(self) -> float:
        per_row = np.mean([work.predicting[1] for work in self.probed.values()] or [0])
        return float(self._counts @ self._expected + per_row * self._predicted.sum())

    def next_probe(self) -> tuple[float, int] | None:
        """Return what the next probe would be worth, and its setting."""
        if not self._waiting or len(self.probed) >= self.wanted or len(self.failures) >= _MOST_FAILURES:
            return None
        weights = self._counts * self._expected
        if not self.probed:  # the setting in the middle of the work
            order = np.argsort(self._rough)
            middle = self._rough[order[np.searchsorted(weights[order].cumsum(), weights.sum() / 2)]]
            apart = np.abs(np.log(self._rough / middle))
            return math.inf, min(self._waiting, key=lambda i: (apart[i], -weights[i]))
        gains = self._variance * weights
        best = max(self._waiting, key=lambda i: gains[i])
        return self.seconds * math.sqrt(gains.sum() / weights.sum()), best

    def _share(self, index: int) -> float:
        """Return the share of one fit of that setting that its probe may take."""
        seconds, factor = self._expected[index], self._context.effort_factor
        allowance = max(factor * _PROBING_SHARE * (self._counts @ self._expected), self._least) / self.wanted
        return min(allowance / seconds, factor * max(_AMPLE_SHARE, _AMPLE_SECONDS / seconds))

    def _probed(self, index: int, deadline: float) -> Iterator[Work]:
        setting, cores, share = self.settings[index], self._context.machine.cores, self._share(index)
        spec = self._context.settings.held[type(setting.model), setting.data]
        spec, whole = replace(spec, model=_for_probing(setting, cores)), share > _WHOLE_FROM
        budget = Budget(deadline, _QUICK_SHARE if whole else share, FLOOR_SECONDS / max(self.wanted, 2))
        allowance, budget.effort = share * self._expected[index], self._context.effort
        trials = Trials(spec.model, spec.shape, Sampler(spec), budget, self._machine(index))
        with _pools_limited(setting.threads, cores), in_threads():
            for work in estimator_probe.probe_estimator(trials):
                yield work
            room = min(3 * allowance, max(allowance, 2 * _AMPLE_SECONDS), budget.time_left() / 2)
            short = seconds_of(work, trials.machine) < room / (1 if whole else 3)
            if work.evidence != "measured" and work.complete and short:
                work = estimator_probe.run_whole(trials, work)
            predicting = (
                estimator_probe.predicting(trials, work) if self._predicted.any() else work.predicting
            )
        yield structs.replace(work, predicting=predicting)

    def _learn(self, index: int, work: Work) -> None:
        setting = self.settings[index]
        has_histograms = library_of(setting.model) or hasattr(setting.model, "max_bins")
        self.probed[index] = _with_workers(
            self._by_its_law(work, setting) if has_histograms else work, setting
        )
        self._infer()

    def _infer(self) -> None:
        seen = {
            i: math.log(seconds_of(each, self._machine(i)) / self._rough[i])
            for i, each in (self.probed | self._timed).items()
        }
        logs, self._variance = self._surrogate.infer(seen)
        self._expected = self._rough * np.exp(logs)

    def probe(self, index: int, deadline: float) -> Iterator[None]:
        """Probe a setting. Yield whenever a first price gets better, as the budget may end at any moment."""
        self._waiting.remove(index)
        start = time.monotonic()
        try:
            for work in self._probed(index, deadline):
                self._learn(index, work)
                if len(self.probed) == 1 and deadline - time.monotonic() < 1:
                    yield
        except MemoryError:
            raise
        except Exception as error:
            log.fault("a leaf's probe", error)
            self.failures.append(cause_of(error))
        self.latest_probe_seconds = time.monotonic() - start

    def _by_formula(self, index: int) -> Work:
        setting = self.settings[index]
        work = structs.replace(
            self._outline(setting), complete=has_formula(setting.model) and not self.failures
        )
        name = type(setting.model).__name__
        return work.warned(_FAILED.format(name, self.failures[0])) if self.failures else work

    def _for_other_folds(self, index: int, work: Work) -> Work:
        """Widen a fit that was run and stands for others, if it took far longer than its formula says."""
        # Its solver struggled with these very rows, and on others may struggle far more or less.
        setting = self.settings[index]
        if work.evidence != "measured" or not has_formula(setting.model):
            return work
        runs, surprise = max(len(setting.timings), 1), seconds_of(work, self._machine(index)) / setting.rough
        luck = priors.FOLD_LUCK * math.log(max(surprise / priors.USUAL_SURPRISE, 1))
        unseen = max(1 / runs - 1 / max(self._counts[index], 1), 0)
        return work.widened(min(luck, priors.MOST_STEPS_SPREAD) * math.sqrt(unseen))

    def works(self) -> dict[Setting, Work]:
        """Price every setting."""
        # Predicting, growth and memory come from the probed one that is nearest in cost.
        twins = [
            (seconds_of(work, self._machine(i)), work) for i, work in (self.probed or self._timed).items()
        ]

        def inferred(index: int) -> Work:
            seconds = float(self._expected[index])
            own, twin = min(twins, key=lambda twin: abs(math.log(twin[0] / seconds)))
            return twin.times(seconds / own).widened(priors.INFERRED_SHARE * math.sqrt(self._variance[index]))

        find = inferred if twins else self._by_formula
        works = self._timed | self.probed
        for i in self._timed.keys() & self.probed.keys():
            works[i] = structs.replace(self._timed[i], predicting=self.probed[i].predicting)
        works = {i: self._for_other_folds(i, work) for i, work in works.items()}
        return {setting: works.get(i) or find(i) for i, setting in enumerate(self.settings)}
