"""The price of each setting on a trace, as the probes are shared out between its classes of leaves."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator

from fptc_tui.predict.core.work import Work
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.pricing.leaf_prices import LeafPrices
from fptc_tui.predict.rehearsal.trace import Fit, Prediction, Setting, leaves

_SHARE = 0.04  # of the work, for running and probing together
_LEAST_SECONDS = 0.6  # for the probes of a class that is alone, however short the work
_MAIN_PART = 0.15  # of the work; a class of leaves with more gets a second probe whatever it costs
_TELLING_REST = 10


def _classes(context: TraceContext) -> list[LeafPrices]:
    fits: dict[type, dict[Setting, float]] = defaultdict(lambda: defaultdict(float))
    predicted: Counter[Setting] = Counter()
    for item, count in leaves(context.root):
        if isinstance(item, Fit | Prediction):
            fits[type(item.setting.model)][item.setting] += count * item.share if isinstance(item, Fit) else 0
        if isinstance(item, Prediction):
            predicted[item.setting] += round(count * item.rows)
    return [
        LeafPrices(context, each, predicted, _LEAST_SECONDS / math.sqrt(len(fits))) for each in fits.values()
    ]


def prices(context: TraceContext, timed_seconds: float, deadline: float) -> Iterator[dict[Setting, Work]]:
    """Give ever better prices, the first by formula. `timed_seconds` is the rest of the work."""
    classes, start, due = _classes(context), time.monotonic() - context.spent(), 0.0

    def known() -> dict[Setting, Work]:
        return {setting: work for each in classes for setting, work in each.works().items()}

    def worth_telling() -> Iterator[dict[Setting, Work]]:
        """Give the prices only now and then, since adding up a large search takes time too."""
        nonlocal due
        if (began := time.monotonic()) >= due:
            yield known()
            due = time.monotonic() + _TELLING_REST * (time.monotonic() - began)

    yield from worth_telling()
    while (now := time.monotonic()) < deadline:
        total = timed_seconds + sum(each.seconds for each in classes)
        spare = max(context.effort_factor * _SHARE * total, 2 * _LEAST_SECONDS) - (now - start)
        offers = [
            (offer, each)
            for each in classes
            if (spare > each.latest_probe_seconds or each.known < 1 + (each.seconds > _MAIN_PART * total))
            and (offer := each.next_probe())
        ]
        if not offers:
            break
        (_, index), chosen = max(offers, key=lambda offer: (offer[0][0], offer[1].seconds))
        to_come = sum(each.wanted - len(each.probed) for _, each in offers)
        for _ in chosen.probe(index, now + (deadline - now) * min(1.5 / to_come, 1)):
            yield from worth_telling()
        yield from worth_telling()
    yield known()
