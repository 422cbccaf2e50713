"""From a trace and the prices of its settings to a tree of Work."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple, dataclass

from msgspec import structs

from fptc_tui.analysis import priors
from fptc_tui.analysis.constants import FITTED
from fptc_tui.imports import own_imports
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price, seconds_of
from fptc_tui.predict.core.work import (
    Part,
    Steps,
    Tasks,
    Tree,
    Work,
    predict_seconds,
    scaled_to,
    with_growth,
)
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.pricing.chosen_fits import choices
from fptc_tui.predict.rehearsal.pricing.study_trials import whole_study
from fptc_tui.predict.rehearsal.trace import (
    Block,
    Fit,
    Item,
    Prediction,
    Setting,
    Timed,
    leaves,
    timed_seconds,
)
from fptc_tui.warning import CodedWarning

_INSTANT = 1e-6
_MOST_PARTS = 300
_MOST_ALIKE = 30
_NAMED_OWN_SHARE = 0.2  # a block's own code is shown as a part from here on
_NAMED_OWN_SECONDS = 0.1
_ADAPTER_FAULT = CodedWarning(
    "adapter-fault",
    "{}, so that library's calls were not rehearsed. The fault is ours, not your code's. Please report it.",
)
_TIMED_SHARE = 0.7  # of the whole, from which the probes' errors matter little
_WIDE = 1.5  # evidence this poor may decide the total even from a small part


def _with_its_width(work: Work) -> Work:
    """Widen Work by its own kind of evidence, since the whole has only one kind."""
    width = 0 if work.evidence == "measured" else FITTED.width.get(work.evidence, 1)
    if width < _WIDE:
        # A fit is never surer inside other code than it is alone.
        beyond_the_whole = math.sqrt(max(width**2 - FITTED.width["workflow"] ** 2, 0))
        return work.widened(max(priors.LEAF_WIDTH_SHARE * width, beyond_the_whole))
    return structs.replace(work, worst=max(work.worst, work.seconds * math.exp(width))).widened(width)


def _prediction(fitted: Work, rows: int) -> Work:
    seconds = max(predict_seconds(fitted, rows), _INSTANT)
    efficiency = priors.VOTING_EFFICIENCY if fitted.in_waves else fitted.efficiency
    return Work(
        seconds,
        setup=fitted.predicting[0],
        fixed=fitted.predicting[0],
        workers=fitted.workers,
        efficiency=efficiency,
        evidence="ladder",
    )


@dataclass
class Aggregator:
    root: Block
    works: dict[Setting, Work]
    machine: Machine
    is_whole: bool = False  # all of it really ran

    def __post_init__(self) -> None:
        self._choices = choices(self.root, lambda setting: self._seconds(self.works[setting]))

    def _seconds(self, tree: Tree) -> float:
        return seconds_of(tree, self.machine)

    def _fit(self, fit: Fit) -> Work:
        work = self.works[fit.setting].times(fit.share).widened(fit.spread)
        if not self.is_whole and (choice := self._choices.get((fit.site, fit.setting))):
            worst = max(work.worst, work.seconds) * choice.most
            work = structs.replace(work.times(choice.likely), worst=worst).widened(choice.spread)
        return _with_its_width(work)

    def _tree(self, item: Item) -> Tree:
        if isinstance(item, Block):
            return self.of(item)
        if isinstance(item, Prediction):
            return _with_its_width(_prediction(self.works[item.setting], item.rows).times(item.share))
        return self._fit(item) if isinstance(item, Fit) else _with_its_width(item.work)

    def _as_one(self, parts: list[Part], name: str) -> Part:
        """Return the part nearest to their mean, scaled to it."""
        each, count = [self._seconds(part.work) for part in parts], sum(part.repeats for part in parts)
        mean = sum(seconds * part.repeats for seconds, part in zip(each, parts, strict=True)) / count
        work = scaled_to([part.work for part in parts], each, mean)
        return structs.replace(parts[0], name=name, work=work, repeats=count)

    def _fewer(self, parts: list[Part]) -> list[Part]:
        alike = defaultdict(list)
        for part in parts:
            alike[part.name, part.place].append(part)
        many = len(parts) > 10 * _MOST_PARTS
        merged = [
            [self._as_one(same, name)] if len(same) > (1 if many else _MOST_ALIKE) else same
            for (name, _), same in alike.items()
        ]
        if len(merged) > _MOST_PARTS:
            merged.sort(key=lambda same: -sum(part.repeats * self._seconds(part.work) for part in same))
            rest = [part for same in merged[_MOST_PARTS:] for part in same]
            merged[_MOST_PARTS:] = [[self._as_one(rest, f"{len(merged) - _MOST_PARTS:,} more candidates")]]
        return [part for same in merged for part in same]

    def _side_by_side(self, block: Block, parts: list[Part]) -> Part:
        assert block.workers
        workers = block.workers
        held = (item.setting.shape.bytes for item, _ in leaves(block) if isinstance(item, Fit))
        own_copy = max(held, default=0) if workers.count != 1 else 0
        tasks = Tasks(tuple(parts), own_copy, workers.count, workers.processes, workers.started)
        return Part(
            "", whole_study(tasks, block.trials, self.machine, self.is_whole) if block.trials else tasks
        )

    def parts(self, block: Block) -> list[Part]:
        """List a block's parts, without its own code."""
        parts = [
            Part(item.name, self._tree(item), count, item.place, item.kind)
            for item, count in block.items.items()
        ]
        parts = self._fewer(parts) if len(parts) > _MOST_ALIKE and not block.trials else parts
        return [self._side_by_side(block, parts)] if block.workers and parts else parts

    def of(self, block: Block) -> Steps:
        parts, own = (
            self.parts(block),
            max(block.own + block.waiting, _INSTANT / 1000),
        )  # a turn may take a microsecond
        if block.trials and block.items and block.trials.planned < math.inf:
            own *= block.trials.planned / len(block.items)  # the sampler's and the storage's
        rest = (
            sum(part.repeats * self._seconds(part.work) for part in parts)
            if own > _NAMED_OWN_SECONDS
            else math.inf
        )
        name = "its own code" if parts and own > _NAMED_OWN_SHARE * (own + rest) else ""
        mine = Part(
            name,
            Work(own, 0 if block.trials else 1, fixed=min(priors.CALL_SECONDS, own), evidence="measured"),
            place=block.place,
            kind="code",
        )
        steps = Steps((*parts, mine), least=block.least, spread=block.spread, warnings=block.warnings)
        if block.set_seconds:
            usual = price(steps, self.machine)
            work = Work(
                block.set_seconds, 0, peak_bytes=usual.peak_bytes, workers=usual.cores, evidence="measured"
            )
            return structs.replace(steps, parts=(Part("", work, kind="code"),), spread=0.0)
        if block.is_fixed or (block.kind, block.name) == ("turn", "batch"):
            return with_growth(steps, 0 if block.is_fixed else 1)  # type: ignore[return-value]
        return steps


def _unnamed(seconds: float) -> list[Part]:
    return [Part("", Work(max(seconds, 1e-6), evidence="measured"))]


def _prices(context: TraceContext, timed: float, deadline: float) -> Iterable[dict[Setting, Work]]:
    if not context.has_leaves:
        return [{}]
    with own_imports:
        from fptc_tui.predict.rehearsal.pricing.probe_schedule import prices  # which needs scikit-learn
    return prices(context, timed, deadline)


def aggregate(
    context: TraceContext,
    held_bytes: float,
    deadline: float = math.inf,
    own: Callable[[float], list[Part]] = _unnamed,
) -> Iterator[Steps]:
    """Give ever better Work, the first with no probe. `own` shares out the seconds of the outermost code."""
    root = context.root
    timed = max(
        timed_seconds(root), sum(n * item.work.seconds for item, n in leaves(root) if isinstance(item, Timed))
    )
    is_whole = context.is_simply_run
    # A poor model may end the code at its first gate.
    least = min((at / context.traced_seconds for at in context.gates.values()), default=1)
    for works in _prices(context, timed, deadline):
        parts = *Aggregator(root, works, context.machine, is_whole).parts(root), *own(root.own + root.waiting)
        faults = list(map(_ADAPTER_FAULT.format, context.adapter_faults))
        complete = context.complete and not faults and all(work.complete for work in works.values())
        whole = Steps(
            parts,
            held_bytes + context.held_models.bytes_beside(works),
            least=min(least, 1),
            evidence="measured"
            if is_whole and not context.ran_in_turn
            else "sampled"
            if context.cuts and timed > _TIMED_SHARE * seconds_of(Steps(parts), context.machine)
            else "workflow",
            complete=complete,
            warnings=(*faults, *context.warnings, *context.advice.values()),
            device=astuple(context.device.use()) if context.device else None,
        )
        yield structs.replace(whole, spread=root.spread)
