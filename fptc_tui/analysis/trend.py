"""A tracked job's seconds as its data grows, and whether its fits have drifted from the predictions."""

import math
import shlex
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from msgspec.structs import replace

from fptc_store import TrackedFit

ENOUGH_FITS = 3
_RECENT = 5
_DRIFT = math.log(1.3)
_LEAST_DRIFT_SECONDS = 0.02  # less is the scheduler's doing


@dataclass(frozen=True)
class Trend:
    seconds: float
    growth: float
    spread: float


def trend(fits: Sequence[TrackedFit], rows: int) -> Trend:
    """Fit a job's time against its rows. Medians throughout, so that one slow fit moves nothing."""
    points = [(math.log(fit.rows), math.log(fit.seconds)) for fit in fits]
    usual, sizes = fits[-1].growth, [size for size, _ in points]
    slopes = [(t2 - t1) / (n2 - n1) for (n1, t1), (n2, t2) in combinations(points, 2) if abs(n2 - n1) > 0.05]
    # The job's own exponent counts once its sizes span enough to stand out from the noise.
    span = (max(sizes) - min(sizes)) ** 2
    trust = span / (span + 0.5) if slopes else 0
    growth = (1 - trust) * usual + trust * min(max(statistics.median(slopes or [usual]), 0), 3)
    levels = [seconds + growth * (math.log(rows) - size) for size, seconds in points[-_RECENT:]]
    # Two of these three agree on a lasting change after two fits, and on a single outlier never.
    level = statistics.median([statistics.median(levels[-3:]), statistics.median(levels), levels[-1]])
    scatter = 1.4826 * statistics.median(abs(each - level) for each in levels)
    reach = min(abs(math.log(rows) - size) for size in sizes)
    return Trend(math.exp(level), growth, math.hypot(2 * scatter, 0.4 * reach))


def since_accepted(fits: Sequence[TrackedFit]) -> Sequence[TrackedFit]:
    """Return the fits from the latest new normal on, since earlier ones no longer count."""
    last = max((i for i, fit in enumerate(fits) if fit.accepted), default=0)
    return fits[max(last + 1 - ENOUGH_FITS, 0) :]


def accepted(fits: Sequence[TrackedFit]) -> list[TrackedFit]:
    """Return the records that make the last fits the new normal."""
    return [replace(fit, accepted=True) for fit in fits[-ENOUGH_FITS:]]


def prediction(fit: TrackedFit, earlier: Sequence[TrackedFit]) -> float | None:
    """Return what `estimate` said before it, or else what its job's earlier fits implied."""
    if fit.guess:
        return fit.guess.seconds
    return trend(since_accepted(earlier), fit.rows).seconds if earlier else None


@dataclass(frozen=True)
class Drift:
    ratio: float  # of the last fit, over what it is held against
    expected: list[float]  # the seconds that each of the last fits is held against
    was_predicted: bool  # or else they follow from the fits before the change


def _is_shift(fits: Sequence[TrackedFit], expected: Sequence[float]) -> bool:
    logs = [math.log(fit.seconds / each) for fit, each in zip(fits[::-1], expected[::-1], strict=False)]
    return len(logs) >= ENOUGH_FITS and (min(logs) > _DRIFT or max(logs) < -_DRIFT)


def drift(fits: Sequence[TrackedFit]) -> Drift | None:
    """Find whether each of one job's last three or more fits missed the same way."""
    fits = since_accepted(fits)
    said = [fit.guess.seconds for fit in fits[-ENOUGH_FITS:] if fit.guess and not fit.accepted]
    # Predictions follow a change within two fits, so the last few are also held against the time before them.
    earlier = (
        [trend(fits[:-count][-10:], fit.rows).seconds for fit in fits[-count:]]
        for count in range(ENOUGH_FITS, min(_RECENT + 3, len(fits) - 2) + 1)
    )
    expected = next((each for each in (said, *earlier) if _is_shift(fits, each)), None)
    if not expected or abs(fits[-1].seconds - expected[-1]) <= _LEAST_DRIFT_SECONDS:
        return None
    return Drift(fits[-1].seconds / expected[-1], expected, expected is said)


def drift_warning(fits: Sequence[TrackedFit]) -> str | None:
    if not (found := drift(fits)):
        return None
    return (
        f"The last fits of {fits[-1].name!r} have drifted: the latest took {found.ratio:.2f} times what "
        f"{'was predicted' if found.was_predicted else 'the fits before the change predict'}. "
        "Look for other load on the machine. If the change is to last, predict from those fits on with "
        f"`fptc-tui history --accept {shlex.quote(f'--name={fits[-1].name}')}`."
    )
