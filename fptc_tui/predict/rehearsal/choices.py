"""Fits that the code picked by its stand-ins' scores, such as a search's winner. The real pick may differ."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from fptc_tui.predict.rehearsal.bill import Block, Fit, Setting, leaves


@dataclass(frozen=True)
class Choice:
    """Each as a multiple of the fit that was picked."""

    likely: float
    most: float
    spread: float


def likely_winner(costs: list[float]) -> float:
    """The dearer of two models wins more often, so each is weighed by the root of its cost."""
    return sum(cost**1.5 for cost in costs) / sum(cost**0.5 for cost in costs)


class _Contest:
    """The settings of one site, by the parameters in which they differ."""

    def __init__(self, settings: list[Setting]) -> None:
        values = defaultdict(set)
        for setting in settings:
            for name, value in setting.params.items():
                values[type(setting.model), name].add(value)
        self._varied = {key for key, seen in values.items() if len(seen) > 1}
        self._by_width = len({setting.data.features for setting in settings}) > 1
        self.entrants = {self.entry(setting): setting for setting in settings}

    def entry(self, setting: Setting) -> Hashable:
        kind = type(setting.model)
        varied = sorted(
            (name, repr(value)) for name, value in setting.params.items() if (kind, name) in self._varied
        )
        return kind, *varied, self._by_width and setting.data.features


def choices(root: Block, seconds: Callable[[Setting], float]) -> dict[tuple[Hashable, Setting], Choice]:
    """By site and setting. A site chose if it fits some, but not all, of what an earlier one tried."""
    sites: dict[Hashable, dict[Setting, bool]] = defaultdict(dict)
    for item, _ in leaves(root):
        if isinstance(item, Fit):
            sites[item.site][item.setting] = item.competes
    contests: list[_Contest] = []
    found = {}
    for site, settings in sites.items():
        for contest in contests:
            entries = set(map(contest.entry, settings))
            if entries < contest.entrants.keys():
                costs = list(map(seconds, contest.entrants.values()))
                likely = likely_winner(costs)
                spread = math.log(max(max(costs) / likely, likely / min(costs)))
                for setting in settings:
                    picked = seconds(contest.entrants[contest.entry(setting)])
                    found[site, setting] = Choice(likely / picked, max(costs) / picked, spread)
                break
        else:
            rivals = [setting for setting, competes in settings.items() if competes]
            if len(rivals) > 1 and len((contest := _Contest(rivals)).entrants) > 1:
                contests.append(contest)
    return found
