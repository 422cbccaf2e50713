"""The rare turns of a loop: statements behind a test of its counters are counted and timed apart."""

import time
from collections.abc import Iterator
from types import TracebackType
from typing import Protocol

from fptc_tui import log
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.sampling import allowance
from fptc_tui.predict.rehearsal.sampling.facts import BranchFacts
from fptc_tui.predict.rehearsal.trace import Block

_ENOUGH_RUNS = 2
_MOST_FORCED = 20
_CHEAP_SECONDS = 0.1


class Switch(Protocol):
    on: bool  # the statements of the turn really run


class Branch:
    """One branch, through one run of a loop. It is the context manager around each hit."""

    def __init__(self, facts: BranchFacts, context: TraceContext, switch: Switch) -> None:
        self.facts, self._context, self._switch = facts, context, switch
        self.hits, self.runs, self.step = 0.0, 0, 1.0  # `step` is the hits that the next one stands for
        self.seconds = 0.0  # that it has added to the virtual clock, without inner branches
        self.spent = 0.0  # in skipped turns
        self.forced = 0  # runs in skipped turns
        self._first, self._later = Block(), Block()
        self._pace, self._cost, self._can_be_forced = 0.0, 0.0, not facts.needs_its_turn
        self._is_running = False

    @property
    def needs_real_turns(self) -> bool:
        return self.runs < _ENOUGH_RUNS and self.hits > self.runs and not self._can_be_forced

    def _is_due(self) -> bool:
        if not self._can_be_forced or self.forced >= _MOST_FORCED:
            return False
        if self.runs < 1 + (self._cost < _CHEAP_SECONDS) or self.spent + self._cost < _CHEAP_SECONDS:
            return True
        share = allowance.share_of(self._context.traced_seconds, self._context.effort_factor)
        return self.spent + self._cost < share * self.seconds

    def __enter__(self) -> None:
        context, self._was_on = self._context, self._switch.on
        self.hits += self.step
        self._is_running = self._was_on or self._is_due()
        if self._is_running:
            context.wait_for_device()
            self._outer, self._switch.on = context.redirect(self._later if self.runs else self._first), True
            self._began, self._clock = time.perf_counter(), context.traced_seconds - context.branch_seconds
        else:
            self._advance(self._pace * self.step)
            context.traced_seconds += self._pace * self.step

    def _advance(self, seconds: float) -> None:
        self.seconds += seconds
        self._context.branch_seconds += seconds

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> bool:
        if not self._is_running:
            return False
        context = self._context
        context.wait_for_device()
        context.redirect(self._outer)
        self._switch.on, self._cost = self._was_on, time.perf_counter() - self._began
        self._advance(seconds := context.traced_seconds - context.branch_seconds - self._clock)
        if not self._was_on:
            self.spent, self.forced = self.spent + self._cost, self.forced + 1
            if isinstance(error, Exception):  # it needs something that the skipped turns did not make
                log.fault("a branch in a skipped turn", error)
                self._can_be_forced = False
                return True
        self.runs, self._pace = self.runs + 1, seconds
        return False

    def weights(self) -> Iterator[tuple[Block, float]]:
        """Give its runs with their weights. The first has also paid for first calls."""
        yield self._first, self.hits if self.runs == 1 else 1
        yield self._later, (self.hits - 1) / (self.runs - 1) if self.runs > 1 else 0
