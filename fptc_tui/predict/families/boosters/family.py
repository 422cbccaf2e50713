"""A family for each library."""

from typing import Any

from msgspec.structs import replace

from fptc_tui.analysis import priors
from fptc_tui.analysis.cost_model import Rates
from fptc_tui.data.shape import Shape
from fptc_tui.measure.limits import pool_limit
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.boosters import formulas
from fptc_tui.predict.families.boosters.probe import probe
from fptc_tui.predict.families.boosters.settings import BoosterSettings, library_of
from fptc_tui.predict.families.family import Family
from fptc_tui.predict.families.stopping import MAY_STOP

_SHARE = 0.06


class _Booster(Family):
    """A booster's family. Its rounds and its threads each have several names."""

    def rounds_parameter(self, model: Any) -> str:
        return BoosterSettings.of(model).name("rounds")

    def workers(self, model: Any) -> int | None:
        # The other two libraries' estimators count the cores themselves.
        return BoosterSettings.of(model).threads or (pool_limit() if self.name == "xgboost" else None)

    def by_shape(self, model: Any, shape: Shape, rates: Rates) -> Work:
        work, settings = super().by_shape(model, shape, rates), BoosterSettings.of(model)
        setup = work.seconds * formulas.seconds(settings, shape, 0) / formulas.seconds(settings, shape)
        work = replace(work, setup=setup, rounds=settings.rounds, growth=formulas.growth(settings, shape))
        if not (stop := settings.early_stop(shape.rows)):
            return work
        early = work.with_rounds(stop.rounds)
        return early if stop.is_capped else early.warned(MAY_STOP)


def _cost(model: Any, shape: Shape, rates: Rates) -> float:
    return formulas.seconds(BoosterSettings.of(model), shape) * rates.slowness


def _memory(model: Any, shape: Shape) -> float:
    return formulas.memory(BoosterSettings.of(model), shape)


def _family(library: str) -> Family:
    def covers(model: Any) -> bool:
        return library_of(model) == library

    return _Booster(
        library,
        covers,
        _cost,
        _memory,
        probe,
        share=_SHARE,
        threaded=True,
        efficiency=priors.BOOSTER_EFFICIENCY,
    )


BOOSTERS = tuple(map(_family, ("lightgbm", "xgboost", "catboost")))
