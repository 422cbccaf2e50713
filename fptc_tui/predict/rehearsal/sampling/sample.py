"""The turns of a loop that ran, and how many turns each stands for."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from fptc_tui.analysis import priors
from fptc_tui.predict.rehearsal.trace import Block

_SIZE_STEP = math.log(1.5)
_STALLED = 1.6  # times the usual pace
_TREND = 0.15  # between the halves of a loop, as a logarithm
_WARM = 1.3  # a leading spell that is slower than the later ones by this much was still warming up


def stratum_of(size: int) -> int:
    """Put items of about one size in one class."""
    return round(math.log(size) / _SIZE_STEP) if size else -1


@dataclass(eq=False)
class Spell:
    """Turns that ran one after another, and were timed together."""

    stratum: int
    block: Block = field(default_factory=Block)
    turns: float = 0
    rows: float = 0  # of all their items
    seconds: float = 0.0  # on the virtual clock
    skipped: float = 0  # the turns that it stands for besides
    is_typical: bool = True  # neither the warm-up, nor cut short

    @property
    def pace(self) -> float:
        return max(self.seconds, 1e-9) / self.turns


def _pace(spells: list[Spell]) -> float:
    return sum(each.seconds for each in spells) / sum(each.turns for each in spells)


def _pool(spells: list[Spell], skipped: float) -> None:
    """Share skipped turns evenly between spells, but for one that a stall has made far slower."""
    most = _STALLED * statistics.median_low(each.pace for each in spells)
    shares = [each.turns * min(most / each.pace, 1) ** 2 for each in spells]
    for each, share in zip(spells, shares, strict=True):
        each.skipped = skipped * share / sum(shares)


def _has_trend(spells: list[Spell]) -> bool:
    half = len(spells) // 2
    early, late = (statistics.median(each.pace for each in part) for part in (spells[:half], spells[half:]))
    return abs(math.log(late / early)) > (_TREND if half > 1 else math.log(_STALLED))


class TurnSample:
    """A skipped turn is priced by the spells before and after it, among those on items of its size."""

    def __init__(self) -> None:
        self.spells: list[Spell] = []
        self.typical: dict[int, list[Spell]] = defaultdict(list)
        self.unassigned: dict[int, float] = defaultdict(float)  # skipped since a stratum's latest spell
        self.skipped_rows: dict[int, float] = defaultdict(float)

    def add(self, spell: Spell) -> None:
        self.spells.append(spell)
        if spell.is_typical and spell.turns:
            earlier, gap = self.typical[spell.stratum], self.unassigned.pop(spell.stratum, 0)
            for neighbour in (neighbours := [*earlier[-1:], spell]):
                neighbour.skipped += gap / len(neighbours)
            earlier.append(spell)

    def settle(self) -> None:
        """Price the turns that were skipped so far by the spells so far, since the pace may now change."""
        for stratum in [each for each in self.unassigned if self.typical[each]]:
            self.typical[stratum][-1].skipped += self.unassigned.pop(stratum)

    def nearest(self, stratum: int) -> Spell:
        ran = (each for each in reversed(self.spells) if each.turns)
        return min(ran, key=lambda each: (not each.is_typical, abs(each.stratum - stratum)))

    def _even_out_sizes(self) -> None:
        """Where a stratum's skipped items differ in size from its sample, let its neighbour share them."""
        sizes = {each: each.rows / each.turns for spells in self.typical.values() for each in spells}
        moves = []
        for stratum, rows in self.skipped_rows.items():
            spells = self.typical[stratum]
            if not (skipped := sum(each.skipped for each in spells)):
                continue
            sampled = sum(each.skipped * sizes[each] for each in spells) / skipped
            gap = rows / skipped - sampled
            beyond = (each for each in sizes if each.stratum != stratum and (sizes[each] - sampled) * gap > 0)
            if other := min(beyond, key=lambda each: abs(sizes[each] - sampled), default=None):
                share = min(gap / (sizes[other] - sampled), 1)
                moves += [(each, other, share * each.skipped) for each in spells]
        for spell, other, turns in moves:
            spell.skipped, other.skipped = spell.skipped - turns, other.skipped + turns

    def close(self, is_alike: bool) -> None:
        for stratum, gap in self.unassigned.items():
            self.nearest(stratum).skipped += gap
        self.unassigned.clear()
        for first, *later in filter(lambda spells: len(spells) > 2, self.typical.values()):
            if first.pace > _WARM * max(each.pace for each in later[:3]):
                later[0].skipped, first.skipped, first.is_typical = later[0].skipped + first.skipped, 0, False
        for spells in ([each for each in stratum if each.is_typical] for stratum in self.typical.values()):
            if is_alike and len(spells) > 1 and not _has_trend(spells):
                _pool(spells, sum(each.skipped for each in spells))
        self._even_out_sizes()

    def share_out(self, skipped: float) -> None:
        """Price turns that follow all the spells. The first of those count only if they are no slower."""
        spells = [each for each in self.spells if each.is_typical and each.turns]
        early, late = spells[: len(spells) // 3], spells[len(spells) // 3 :]
        if early and _pace(early) > _pace(late):
            spells = late
        if skipped:
            _pool(spells, skipped)

    @property
    def count(self) -> int:
        """Of the typical spells."""
        return sum(map(len, self.typical.values()))

    def weights(self) -> Iterator[tuple[Block, float]]:
        return ((each.block, 1 + each.skipped / (each.turns or 1)) for each in self.spells)

    def scatter(self) -> float:
        """Return the deviation of a spell's pace from that of its neighbour, so that a trend adds little."""
        steps = [
            math.log(after.pace / before.pace) ** 2 / 2
            for spells in self.typical.values()
            for before, after in pairwise(spells)
            if before.is_typical
        ]
        return math.sqrt(statistics.fmean([priors.SPELL_DEVIATION**2, *steps]))

    def spread(self) -> float:
        """Return what sampling adds to the interval of the loop's whole time."""
        whole = sum(each.pace * (each.turns + each.skipped) for each in self.spells if each.turns)
        guessed = math.hypot(*(each.pace * each.skipped for each in self.spells if each.turns))
        return priors.Z90 * self.scatter() * guessed / whole if whole else 0.0
