"""Tasks of a parallel loop that are like earlier ones are counted, and not run.

A value is understood once two tasks that differ in it have both run, and the second asked for what the first
foretold: the same fits, or the same with that value as a parameter of their leaves.
"""

import copy
import math
import statistics
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fptc_tui.analysis import priors
from fptc_tui.errors import InputError
from fptc_tui.instrument.events import Task
from fptc_tui.predict.rehearsal import trace
from fptc_tui.predict.rehearsal.calls.task_features import TaskFeatures, features_of, is_number, lengths_in
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.held_models import Copies
from fptc_tui.predict.rehearsal.trace import Block, Setting

_ALWAYS_RUN = 12  # novel tasks; more only while the allowance lasts
_MOST_RUN = 60
_TWINS = 3
_SHORT_RESULT = 64
_NOISE_SECONDS = 0.05
_MISSING = object()


@dataclass(eq=False)
class _Run:
    features: TaskFeatures
    block: Block
    result: Any
    models: dict[Copies, int]  # that outlived it

    @cached_property
    def fits_its_rows(self) -> bool:
        """Whether its result has one value for each row that it was given."""
        return not set(lengths_in(self.result)).isdisjoint(self.features.lengths)

    @cached_property
    def rough(self) -> float:
        return trace.rough_seconds(self.block)

    @cached_property
    def timed(self) -> float:
        return trace.timed_seconds(self.block)

    def differences(self, features: TaskFeatures) -> list[str]:
        ours, theirs = self.features.values, features.values
        return [path for path in ours | theirs if ours.get(path, _MISSING) != theirs.get(path, _MISSING)]

    def distance(self, features: TaskFeatures, paths: list[str]) -> float:
        pairs = ((self.features.values.get(path), features.values.get(path)) for path in paths)
        return sum(abs(a - b) / (abs(a) + abs(b)) if is_number(a) and is_number(b) else 1 for a, b in pairs)


@dataclass(frozen=True)
class Counted:
    result: Any


def _own_copy(result: Any) -> Any:
    """Copy a result, since whoever gets it may change it."""
    return copy.copy(result) if isinstance(result, dict | list) else result


def _is_reusable(run: _Run) -> bool:
    """Say whether its result is a model, scores or predictions, and no data that later code works on."""
    trained = any(trace.trains(item) for item, _ in trace.leaves(run.block))
    foreign = (rows > _SHORT_RESULT and rows not in run.features.lengths for rows in lengths_in(run.result))
    return trained and run.result is not None and not any(foreign)


class Repeats:
    def __init__(self, context: TraceContext, may_count: bool, tasks: int | None) -> None:
        self._tasks, self._start = tasks, context.traced_seconds
        self._context, self._may_count = context, may_count
        self._runs: dict[Hashable, list[_Run]] = defaultdict(list)
        self._understood: set[str] = set()
        self._foretold: dict[Hashable, tuple[Block, float]] = {}
        self._seen = self._novel = self._audits = self._failures = 0
        self._features = TaskFeatures()

    def _unknown(self, run: _Run) -> list[str]:
        """List the differences that are not understood."""
        # Only a number can be understood. A new word may select other code, or be refused.
        old, new = run.features.values, self._features.values
        return [
            path
            for path in run.differences(self._features)
            if not (path in self._understood and is_number(old.get(path)) and is_number(new.get(path)))
        ]

    def _nearest(self) -> tuple[_Run, list[str]] | None:
        """Find the run that is most like this task, and the differences from it that are not understood."""
        features, others = self._features, []
        twins: list[_Run] = []
        for run in reversed(self._runs[tuple(features.form)]):
            if len(twins) == _TWINS or (run.fits_its_rows and run.features.lengths != features.lengths):
                continue
            if unknown := self._unknown(run):
                others.append((run, unknown))
            else:
                twins.append(run)
        if twins:  # the middle one, since a stall in it would be multiplied
            return sorted(twins, key=lambda run: run.timed)[(len(twins) - 1) // 2], []
        return min(others, key=lambda other: other[0].distance(features, other[1]), default=None)

    def _changes(self, run: _Run) -> list[tuple[str, Any, Any]]:
        old, new = run.features.values, self._features.values
        paths = (path for path in run.differences(self._features) if path in old and path in new)
        return [(path.rpartition("__")[2], old[path], new[path]) for path in paths]

    def _foretell(self, run: _Run, label: str) -> tuple[Block, float]:
        """Return the run's block for the task in hand, and its rough seconds."""
        # InputError if a leaf would refuse.
        changes = [change for change in self._changes(run) if not change[0].isdecimal()]

        def changed(setting: Setting) -> Setting:
            own = {name: new for name, old, new in changes if setting.params.get(name, _MISSING) == old}
            return self._context.settings.changed(setting, own)

        if (key := (run, label, *changes)) not in self._foretold:
            block = trace.with_settings(run.block, changed)
            block.name = label
            self._foretold[key] = block, trace.rough_seconds(block)
        return self._foretold[key]

    def _should_run(self, unknown: list[str]) -> bool:
        each = (self._context.traced_seconds - self._start) / max(self._seen - 1, 1)
        if self._context.may_run(
            each * (max(self._tasks - self._seen + 1, 1) if self._tasks else self._seen)
        ):
            return True
        if unknown:
            return self._novel < _ALWAYS_RUN or (self._novel < _MOST_RUN and self._context.can_afford_more())
        # The first run also paid for first calls, which must not be multiplied.
        due = self._seen > 8**self._audits and self._context.can_afford_more()
        self._audits += due
        return due

    def count(self, task: Task, label: str) -> Counted | None:
        """Count a task like an earlier one, or return None if it has to run. `learn` must then follow."""
        if not self._may_count:
            return None
        self._seen, self._features, self._failures = (
            self._seen + 1,
            features_of(*task),
            self._context.failures,
        )
        nearest = self._nearest()
        if nearest is None or self._should_run(nearest[1]):
            return None
        run, unknown = nearest
        try:
            block, rough = self._foretell(run, label)
        except InputError:
            return None
        if unknown:
            logs = [math.log(each.rough) for runs in self._runs.values() for each in runs]
            block.spread = max(priors.Z90 * statistics.pstdev(logs), priors.UNLIKE_TASK_SPREAD)
        self._context.abridge()
        self._context.add(block, rough)
        self._context.held_models.again(run.models)
        return Counted(_own_copy(run.result))

    def _agrees(self, earlier: _Run, run: _Run) -> bool:
        try:
            foretold, _ = self._foretell(earlier, "")
        except InputError:
            return False
        apart = abs(earlier.timed - run.timed)
        same_fits = trace.outline_of(foretold) == trace.outline_of(run.block)
        return same_fits and apart < max(0.25 * run.rough, _NOISE_SECONDS)

    def learn(self, block: Block, result: Any, alive_before: dict[Copies, int]) -> None:
        models = {
            each: count
            for each, count in self._context.held_models.alive().items()
            if each not in alive_before
        }
        run = _Run(self._features, block, _own_copy(result), models)
        if not self._may_count or self._context.failures > self._failures or not _is_reusable(run):
            return
        if nearest := self._nearest():
            earlier, unknown = nearest
            self._novel += bool(unknown)
            if self._agrees(earlier, run):
                self._understood.update(earlier.differences(run.features))
            else:
                self._understood.difference_update(
                    path for path in earlier.differences(run.features) if not unknown
                )
        self._runs[tuple(run.features.form)].append(run)
