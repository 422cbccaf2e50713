"""Fits that the code picked by its stand-ins' scores, such as a search's winner. The real pick may differ."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from fptc_tui.analysis.tuning import winner_of
from fptc_tui.predict.rehearsal.trace import Block, Fit, Setting, leaves


@dataclass(frozen=True)
class ChosenFit:
    """Each as a multiple of the fit that was picked."""

    likely: float
    most: float
    spread: float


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


def choices(root: Block, seconds: Callable[[Setting], float]) -> dict[tuple[Hashable, Setting], ChosenFit]:
    """Find the fits that were chosen, by site."""
    # A site chose if it fits only some of what an earlier one tried.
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
                winner = winner_of(list(map(seconds, contest.entrants.values())))
                for setting in settings:
                    picked = seconds(contest.entrants[contest.entry(setting)])
                    found[site, setting] = ChosenFit(
                        winner.likely / picked, winner.most / picked, winner.spread
                    )
                break
        else:
            rivals = [setting for setting, competes in settings.items() if competes]
            if len(rivals) > 1 and len((contest := _Contest(rivals)).entrants) > 1:
                contests.append(contest)
    return found
