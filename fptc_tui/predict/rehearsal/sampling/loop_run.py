"""One run of a loop: whether its turns may be skipped, and what each one is counted as."""

import time
from collections.abc import Iterator
from itertools import islice
from types import FrameType
from typing import Any

from fptc_tui.instrument.registry import is_inferring
from fptc_tui.predict.rehearsal.context import OutOfTime, TraceContext
from fptc_tui.predict.rehearsal.sampling import allowance
from fptc_tui.predict.rehearsal.sampling.branches import Branch, Switch
from fptc_tui.predict.rehearsal.sampling.facts import BranchFacts, LoopFacts
from fptc_tui.predict.rehearsal.sampling.results import Results
from fptc_tui.predict.rehearsal.sampling.sample import Spell, stratum_of
from fptc_tui.predict.rehearsal.sampling.sources import UNSKIPPABLE, ItemSource, source_of
from fptc_tui.predict.rehearsal.sampling.spacing import Spacing
from fptc_tui.predict.rehearsal.sampling.spells import SpellTimer
from fptc_tui.predict.rehearsal.trace import Block
from fptc_tui.tree import line_name

_TIGHT_SECONDS = 50e-6  # a turn this quick would be slowed by our steps
_TIGHT_TURNS = 100
_FETCHING_SECONDS = 0.3  # that all items may take, for them to be made in skipped turns too
_STEPPING_SECONDS = 0.6  # after which the rest of a known length is counted at once
_SEARCHING_SECONDS = 8.0  # for the end of a loop that has no length
_OWING_SECONDS = 5.0  # of real turns, that wait for a branch to come up
_BULK_FROM = 2000  # turns of a loop that runs for a set time, after which one stands for several
_OPEN_MARGIN = 2
_LOOKING_TURNS = 500
_SIZELESS_TURNS = 12  # after which items are no longer asked for a size


class LoopRun:
    source: ItemSource | None = None

    def __init__(self, facts: LoopFacts, context: TraceContext, switch: Switch, frame: FrameType) -> None:
        self.facts, self.context, self._switch = facts, context, switch
        self.began, self.outer_target = time.perf_counter(), context.redirect(None)
        self.at_start, self.clock_at_start = context.counts(), context.traced_seconds
        self._was_inferring = is_inferring()
        self.once, self.fetching = Block(), Block()  # what runs only once, and the making of later items
        self.timer, self.results = SpellTimer(context, self.fetching), Results(frame, facts)
        self.branches: dict[BranchFacts, Branch] = {}
        self.ran = self.skipped = 0.0  # turns
        self.share = 0.0  # how many turns the one in hand counts as
        self.fetched = self.size = 0  # the items that were really made, and the rows of the one in hand
        self.may_end_early, self._index = facts.may_end_early, 0
        self.is_warm = False  # an earlier epoch has made the first calls
        self.is_handed_over = False  # to the loop as it was written
        self.ended_by_time = self.has_data_inside = self.holds_a_long_loop = False
        self._spacing: Spacing | None = None  # once turns may be skipped
        self._makes_items = True  # in skipped turns too
        self._stratum, self._fetch_seconds, self._forced, self._skipped_pace = -1, 0.0, 0, 0.0
        self._looked = 0.0, 0  # the turns that had been counted at an earlier index
        self.setup_seconds = time.perf_counter() - self.began
        context.redirect(self.once)

    @property
    def trains(self) -> bool:
        return self.context.trainings > self.at_start.trainings

    @property
    def takes_steps(self) -> bool:
        return self.context.steps > self.at_start.steps

    @property
    def infers(self) -> bool:
        has_loader = self.source is not None and self.source.batches is not None
        predicts = self.context.predictions > self.at_start.predictions
        return predicts or has_loader or self._was_inferring or self.facts.disables_gradients

    @property
    def has_limit(self) -> bool:
        has_length = self.source is not None and self.source.total is not None
        return has_length or self.facts.has_counter_limit or self.facts.has_time_limit

    @property
    def takes_set_steps(self) -> bool:
        """Whether it trains on batches for a set number of steps, so that more data makes it no longer."""
        if not (self.takes_steps and self.source):
            return False
        is_cut_off = self.facts.has_counter_limit and (self.source.batches or self.facts.has_inner_steps)
        return bool(is_cut_off or (self.facts.draws_batches and self.source.is_counter))

    @property
    def is_rough(self) -> bool:
        """Whether what it computes differs from the real run's, since turns were skipped."""
        return self.context.cuts > self.at_start.cuts

    @property
    def _has_inner_sample(self) -> bool:
        return self.context.cuts > self.at_start.cuts + bool(self.skipped)

    def count_turn(self) -> None:
        """Count the turn that has just ended."""
        share, self.share = self.share, 0.0
        if spell := self.timer.open:
            spell.turns, spell.rows = spell.turns + share, spell.rows + share * self.size
            spell.is_typical &= share == int(share)
            self.ran += share
        elif share:
            self.timer.sample.unassigned[self._stratum] += share
            self.timer.sample.skipped_rows[self._stratum] += share * self.size
            self.skipped += share

    def end_by_error(self) -> None:
        """Count it to its limit, since an early stop that raises has judged a hardly trained model."""
        if self.is_rough and self.trains and self.source and self.source.total:
            self.count_turn()
            self.timer.end()
            if self.ran:
                self.share, self.may_end_early = max(self.source.total - self._index, 0), True

    def _may_skip(self, source: ItemSource) -> bool:
        """Say whether it is both worth while and safe to skip turns."""
        facts, timer = self.facts, self.timer
        if not (self.ran and (self.trains or self.infers or facts.updates_state)):
            return False
        if not self.has_limit and (facts.may_end_early or source.is_counter):
            return False
        ahead = timer.cost * (source.total - self.ran) if source.total else timer.spent
        in_all = self.context.outer_turns() * (timer.spent + ahead)
        if ahead < allowance.SHORTEST_SKIPPED or in_all < allowance.SHORTEST_SAMPLED:
            return False
        # One of no known length gets little, as all that it has been given is lost if it is long.
        if in_all * (
            1 if source.total else _OPEN_MARGIN
        ) < self.context.whole_seconds and self.context.may_run(ahead):
            return False
        # The first spell alone is only enough where it holds another loop's sample.
        is_timed = bool(timer.sample.count) or self.is_rough
        return is_timed and not self.results.makes_data(lists_too=not (self.trains or self.infers))

    def _needs_real_items(self, source: ItemSource) -> bool:
        if source.is_free or self.facts.needs_items or not self.has_limit:
            return True
        if source.batches:
            return False
        each = self._fetch_seconds / max(self.fetched - 1, 1)
        is_cheap = source.total is not None and each * source.total < _FETCHING_SECONDS
        return is_cheap or len(self.timer.sample.typical) > 1 or self.results.has_data

    def _end_spell(self, source: ItemSource, index: int) -> None:
        self.timer.end()
        if self.takes_steps and not self._has_inner_sample:
            self.context.step_seconds = self.timer.cost
        if not self._spacing and self._may_skip(source):
            self._spacing = Spacing(self.context, self.timer, source, self.facts.name, self.clock_at_start)
            self._makes_items = self._needs_real_items(source)
        if self._spacing:
            self._spacing.plan(index, self._has_inner_sample)
        elif self.trains or self.infers or self.facts.updates_state:
            self.results.look(self.ran)

    def _is_due(self, index: int) -> bool:
        """Say whether a spell begins at this turn."""
        if not self._spacing or self._spacing.is_due(index):
            return True
        if not self.branches:
            return False
        if (forced := sum(each.forced > 0 for each in self.branches.values())) > self._forced:
            self._forced = forced  # that branch may have changed the pace, as by unfreezing layers
            self.timer.sample.settle()
            return self.timer.cost < allowance.SHORTEST_SAMPLED
        is_owed = any(each.needs_real_turns for each in self.branches.values())
        return is_owed and self.timer.spent < _OWING_SECONDS

    def _fetch(self, source: ItemSource) -> Any:
        if source.is_free:
            return source.fetch()
        outer = self.context.redirect(self.fetching if self.fetched else self.once)
        start = time.perf_counter()
        try:
            item = source.fetch()
        finally:
            self.context.redirect(outer)
        self._fetch_seconds += (time.perf_counter() - start) * bool(self.fetched)
        self.fetched += 1
        return item

    def _next(self, source: ItemSource, index: int) -> tuple[Any, bool]:
        """Return the next item and whether its turn runs, or raise StopIteration."""
        runs = self.timer.open is not None or self._is_due(index)
        if not self._makes_items:
            if source.total is not None and index >= source.total:
                raise StopIteration
            if not runs and (item := source.skip()) is not UNSKIPPABLE:
                self.size = source.skipped_size or self.size
                return item, False
            runs = True
        item = self._fetch(source)
        if self._stratum >= 0 or index < _SIZELESS_TURNS:
            self.size = source.size_of(item)
            if (stratum := stratum_of(self.size)) != self._stratum:
                if self.timer.open:
                    self._end_spell(source, index)
                self._stratum, self._skipped_pace = stratum, 0.0
                is_new = not self.timer.sample.typical.get(stratum)
                runs = is_new or not self._makes_items or self._is_due(index)
        return item, runs

    def _skip(self, index: int) -> float:
        """Begin a skipped turn, and return its virtual seconds."""
        if not self._skipped_pace:
            self.context.cuts += not self.skipped
            self.context.abridge()
            fetching = 0 if self._makes_items else self._fetch_seconds / max(self.fetched - 1, 1)
            self._skipped_pace = self.timer.sample.nearest(self._stratum).pace + fetching
        if index > _BULK_FROM and self.facts.has_time_limit and not self.facts.has_counter_limit:
            assert self.source
            self.share = 1 if self.source.total else (self.ran + self.skipped) // _BULK_FROM
            for branch in self.branches.values():
                branch.step = self.share
        return self._skipped_pace * self.share

    def _counts_the_rest(self, total: int | None, index: int) -> bool:
        """Count all the turns that are left at once, if stepping through them takes too long."""
        (counted, then), self._looked = self._looked, (self.ran + self.skipped, index)
        working = self.timer.spent + self._fetch_seconds + sum(each.spent for each in self.branches.values())
        has_other_end = self.facts.has_counter_limit or self.facts.has_time_limit or not total
        if time.perf_counter() - self.began - working < (
            _SEARCHING_SECONDS if has_other_end else _STEPPING_SECONDS
        ):
            return False
        if not total:
            raise OutOfTime(f"the loop at {line_name(self.facts.place)} had not ended after {index:,} turns")
        if self.results.has_data:
            return False
        for branch in self.branches.values():
            branch.hits *= total / index
        self.results.repeat_last(total - index)
        self.share = (
            (total - index) * (self._looked[0] - counted) / (index - then)
        )  # some turns may be passed over
        self.context.traced_seconds += self.share * self.timer.pace
        self.count_turn()
        return True

    def turns(self, items: Any) -> Iterator[Any]:
        """Give each item, with the switch set to whether its turn runs."""
        context, timer, has_inner_steps = self.context, self.timer, self.facts.has_inner_steps
        source = self.source = source_of(items)
        context.loop_lengths[-1], index = source.total, 0
        while True:
            if timer.is_over():
                self._end_spell(source, index)
                if timer.cost < _TIGHT_SECONDS and not (
                    self._spacing or self.trains or self.facts.updates_state
                ):
                    self.is_handed_over = True
                    context.redirect(self.once)
                    return
            try:
                item, self._switch.on = self._next(source, index)
            except StopIteration:
                return
            self.share = 1.0
            self._index = index = index + 1
            if self._switch.on:
                if not timer.open:
                    spell = Spell(self._stratum, is_typical=self.is_warm or bool(timer.sample.spells))
                    timer.begin(spell, source.batches.workers if source.batches else 0)
                    self._skipped_pace = 0.0
                yield item
                if (
                    source.is_free
                    and self._stratum < 0
                    and 0 < timer.cost < _TIGHT_SECONDS
                    and not has_inner_steps
                ):
                    for item in islice(source.rest(), _TIGHT_TURNS):  # with as few steps of ours as can be
                        self.share += 1
                        index += 1
                        yield item
                self.count_turn()
                continue
            seconds, before = self._skip(index), context.traced_seconds - context.branch_seconds
            # An inner loop that is stepped through moves the clock itself, and what it leaves is added after.
            context.traced_seconds += 0 if has_inner_steps else seconds
            yield item
            if has_inner_steps:
                due = before + context.branch_seconds + seconds * self.share
                context.traced_seconds = max(context.traced_seconds, due)
            self.count_turn()
            if (has_inner_steps or not index % _LOOKING_TURNS) and self._counts_the_rest(source.total, index):
                return
