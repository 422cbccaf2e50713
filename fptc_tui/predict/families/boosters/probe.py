"""Time a booster's setup and its first rounds, and count the rest."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

from msgspec import structs

from fptc_tui.analysis import priors
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.boosters import formulas
from fptc_tui.predict.families.boosters.clock import BoosterClock
from fptc_tui.predict.families.boosters.settings import BoosterSettings
from fptc_tui.predict.families.late_rounds import Curve, cheapening_curve, hastened, late_share
from fptc_tui.predict.families.stopping import TIMING_PORTION, predict_stop
from fptc_tui.predict.probing.rounds import RoundClock
from fptc_tui.predict.probing.sampler import Sample
from fptc_tui.predict.probing.trials import FEWEST_ROWS, Trials

FEWEST_ROUNDS = 5
_DART_ROUNDS = 12  # to see a slope
_SLOPE_POINTS = 30
_DEAREST_SETUP = 0.15  # of the fit, that a trial on all rows may take
_SENT_BYTES_PER_SECOND = 4e8
_FEWEST_TIMED_ROWS = 2000
_WARMING_BYTES = 8e6  # the threads' own heaps, which the warm-up has already paid for
_MODEL_COPIES = 1.5  # a fit ends by saving and loading its model, but later trees are smaller
_VALIDATED_ROWS = 4000  # of a sample whose validation set is large enough to show a best round


def _dart_curve(settings: BoosterSettings, clock: RoundClock) -> Curve:
    """Price dart's rounds."""
    # Each round applies earlier trees again: XGBoost all of them, and LightGBM those that it drops.
    pace, gaps = clock.pace(), list(enumerate(clock.gaps()[:_SLOPE_POINTS], 1))
    slopes = [(b - a) / (j - i) for (i, a), (j, b) in combinations(gaps, 2)]
    slope = max(statistics.median(slopes or [0]), 0)
    base = max(statistics.median([gap - slope * i for i, gap in gaps] or [0]), pace.per_round / 10)

    def applied(rounds: float) -> float:
        if settings.library != "lightgbm":
            return rounds**2 / 2
        rate, most = float(settings["drop_rate"]), int(settings["max_drop"])
        rising = min(rounds, most / rate) if most > 0 and rate > 0 else rounds
        return (1 - float(settings["skip_drop"])) * rate * rising * (rounds - rising / 2)

    return lambda rounds: pace.setup + base * rounds + slope * applied(rounds)


def curve_of(
    settings: BoosterSettings, clock: RoundClock, trial_rate: float, share: float = priors.LATE_ROUND_SHARE
) -> Curve:
    if settings.is_dart and (settings.library != "lightgbm" or isinstance(clock, BoosterClock)):
        return _dart_curve(settings, clock)
    if settings.grows_lopsided:
        return cheapening_curve(clock, trial_rate, settings.rate, share)
    return clock.pace().seconds


def _to_see_the_end(settings: BoosterSettings, trial_rate: float) -> dict[str, float]:
    """Return the changes that make a trial's few rounds like the fit's later ones."""
    if settings.is_dart and settings.library == "lightgbm":
        return {"drop_rate": 1.0, "skip_drop": 0.0, "max_drop": _SLOPE_POINTS}
    return {settings.name("rate"): trial_rate} if settings.grows_lopsided else {}


def _timed_rows(trials: Trials, settings: BoosterSettings, rounds: float) -> float:
    """Choose the rows to time."""
    # Much of a round's cost is its leaves' and not its rows', so all rows are worth a high price.
    slowness, budget = trials.machine.rates.slowness, trials.budget
    least, whole = (slowness * formulas.seconds(settings, trials.shape, n) for n in (FEWEST_ROUNDS, rounds))
    least += trials.shape.bytes / _SENT_BYTES_PER_SECOND
    fits_in_memory = trials.machine.free_bytes / (2 * formulas.memory(settings, trials.shape))
    allowed = min(max(_DEAREST_SETUP * whole, 2 * budget.floor), budget.time_left() / 3)
    if min(allowed / least, fits_in_memory) >= 1:
        return trials.rows
    fraction = min(min(allowed, max(budget.share_of(whole), budget.floor)) / least, fits_in_memory)
    return max(fraction * trials.rows, min(_FEWEST_TIMED_ROWS, trials.rows / 4))


def _preview(
    trials: Trials,
    settings: BoosterSettings,
    rows: int,
    rate: float,
    patience: int,
    give_up: Callable[[int], bool],
) -> tuple[int, bool]:
    def waited(watch: BoosterClock) -> bool:
        return watch.rounds - watch.best_round >= patience

    larger = trials.sample(max(rows, _VALIDATED_ROWS)).fit_params
    validation = {key: value for key, value in larger.items() if "eval_" in key}
    sample = trials.sample(rows)
    sample = Sample(sample.X, sample.y, sample.fit_params | validation)
    watch = BoosterClock(lambda watch: waited(watch) or give_up(watch.best_round))
    watch.fit(trials, sample, **{settings.name("rate"): rate})
    return watch.best_round, waited(watch) or (not watch.stopped and watch.rounds < settings.rounds)


def _with_its_own_rate(trials: Trials, settings: BoosterSettings) -> BoosterSettings:
    """Return the settings with the learning rate that the fit will use."""
    # CatBoost chooses one from the rows and the rounds, and says which once it is fitted.
    if settings.library != "catboost" or not trials.last:
        return settings
    chosen = {settings.name("rate"): trials.last.model.get_all_params()["learning_rate"]}
    return replace(settings, given={**settings.given, **chosen})


def _round_bytes(trials: Trials, settings: BoosterSettings) -> float:
    """Measure the memory of one of XGBoost's rounds, whose splits each keep their set of categories."""
    if settings.library != "xgboost" or not trials.last:
        return 0
    booster = trials.last.model.get_booster()
    return _MODEL_COPIES * len(booster.save_raw()) / max(booster.num_boosted_rounds(), 1)


def _stops_by_training_rows(trials: Trials, settings: BoosterSettings) -> bool:
    """Say whether its stop rests on training rows."""
    # Any of its validation sets stops LightGBM, and only the last one stops the others.
    overlaps = trials.sampler.validation_overlaps()
    return bool(overlaps) and (all(overlaps) if settings.library == "lightgbm" else overlaps[-1])


def probe(trials: Trials) -> Iterator[Work]:
    shape, budget = trials.shape, trials.budget
    smallest = trials.smallest_that_works(FEWEST_ROWS, partial(_warmed, trials))
    settings = BoosterSettings.of(trials.model, smallest.fit_params)
    validated = any(key.startswith("eval_") and "metric" not in key for key in smallest.fit_params)
    stop = settings.early_stop(shape.rows) if validated else None
    put_off = stop is not None and _stops_by_training_rows(trials, settings)
    rounds = stop.rounds if stop and not put_off else settings.rounds
    sample = trials.sample(_timed_rows(trials, settings, rounds))
    trial_rate = hastened(settings.rate, shape.classes)
    part = replace(shape, rows=sample.rows)
    setups = formulas.seconds(settings, shape, 0) / formulas.seconds(settings, part, 0)
    paces = formulas.round_seconds(settings, shape) / formulas.round_seconds(settings, part)
    portion = TIMING_PORTION if stop and not (stop.is_capped or put_off) else 1

    def enough(watch: BoosterClock) -> bool:
        if watch.rounds < (_DART_ROUNDS if settings.is_dart else FEWEST_ROUNDS):
            return budget.time_left() <= 0
        return budget.spare(portion * paces * curve_of(settings, watch, trial_rate)(rounds)) <= 0

    with trials.metered() as peak:
        watch = BoosterClock(enough).fit(trials, sample, **_to_see_the_end(settings, trial_rate))
    assert trials.last
    share = late_share(trials.last.model, sample, shape.rows) if settings.grows_lopsided else 1
    timed, setup = curve_of(settings, watch, trial_rate, share), watch.pace().setup
    ending = max(trials.last.seconds - watch.elapsed, 0)  # CatBoost counts its categories again
    settings, round_bytes = _with_its_own_rate(trials, settings), _round_bytes(trials, settings)

    def seconds(rounds: float) -> float:
        return (setup + ending) * setups + (timed(rounds) - setup) * paces

    def found(rounds: float) -> Work:
        trials.last_scale = rounds / watch.rounds
        memory = formulas.memory(settings, shape, rounds)
        if peak.bytes and sample.rows == shape.rows:
            later = rounds - watch.rounds
            seen = peak.bytes + max(formulas.model_bytes(settings, shape, later), later * round_bytes)
            # CatBoost's own allocator keeps what it has had, so a second fit may show no peak.
            memory = max(seen, memory) if settings.library == "catboost" else seen + _WARMING_BYTES
        growth = formulas.growth(settings, shape)
        work = Work(seconds(rounds), growth, seconds(0), rounds, peak_bytes=memory, evidence="boosted")
        if share < priors.LATE_ROUND_SHARE:  # how far its trees will shrink was not seen
            cheapest = curve_of(settings, watch, trial_rate, priors.LEARNED_ROUND_SHARE)
            work = structs.replace(work, least=min(cheapest(rounds) / timed(rounds), 1))
        return work.widened(priors.SAMPLED_BOOSTER_SPREAD if sample.rows < shape.rows else 0)

    if not (stop and (stop := settings.early_stop(shape.rows))):
        yield found(rounds)
        return
    if put_off:
        yield stop.put_off(found(rounds), seconds)
        return
    yield stop.applied(found(stop.rounds), seconds)
    last = trials.last
    for better in predict_stop(trials, stop, partial(_preview, trials, settings), seconds):
        trials.last = last
        yield better.applied(found(better.rounds), seconds)


def _warmed(trials: Trials, sample: Sample) -> Sample:
    BoosterClock(lambda _: True).fit(trials, sample)
    trials.budget.warming = trials.budget.spent()
    return sample
