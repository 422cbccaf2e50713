"""The options that need no score and no new probe: more cores, less data and lower counts."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from msgspec import structs

from fptc_tui.predict.core.basis import Basis, Change
from fptc_tui.predict.core.counts import CountSite, counts_in
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.predict.core.option import NOT_KNOWN, Advice, Option, OptionKind, ranked
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.scaling import most_that_meets

_NO_SCORES = (
    "These have no scores, since only the times were priced. Each is one change, with the rest as it is."
)
_NONE_ALONE = "No one change is enough. Make several, and ask again."
_MOST_COUNTS = 6


def _changes(basis: Basis, change: Change, deadline: float) -> Iterator[tuple[OptionKind, str, Estimate]]:
    work, machine = basis.conditions(change)
    for cores, found in basis.scaling(change).items():
        if cores > machine.cores and found.meets(deadline):
            yield "cores", f"{cores} cores", found
            break

    def with_count(site: CountSite, before: int, count: int) -> Estimate:
        return price(site.scaled(work, count / before), machine)

    counts = [(site, before, partial(with_count, site, before)) for site, before in counts_in(work).items()]
    lowered = [
        (site, before, at, most_that_meets(deadline, at, 1, before - 1)) for site, before, at in counts
    ]
    lowered.sort(key=lambda each: -each[3] / each[1])  # the smallest cut first
    for site, before, at, count in lowered[:_MOST_COUNTS]:
        if count:
            yield "count", site.words(count, before), at(count)

    def with_data(percent: int) -> Estimate:
        return basis.estimate(structs.replace(change, scale=(change.scale or basis.scale) * percent / 100))

    if percent := most_that_meets(deadline, with_data, 1, 99):
        yield "rows", f"{percent}% of the training data", with_data(percent)


def script_options(basis: Basis, change: Change, deadline: float) -> Advice:
    own = basis.estimate(change)
    if not own.complete:
        return Advice(notes=[NOT_KNOWN])
    options = [Option.of("unchanged", "no change", own, deadline)]
    for kind, words, found in () if own.meets(deadline) else _changes(basis, change, deadline):
        is_elsewhere = kind == "cores" and found.cores > (basis.timed_cores or basis.cores)
        options.append(replace(Option.of(kind, words, found, deadline), needs_other_machine=is_elsewhere))
    notes = [] if own.meets(deadline) else [_NO_SCORES if len(options) > 1 else _NONE_ALONE]
    return Advice(ranked(options), notes)
