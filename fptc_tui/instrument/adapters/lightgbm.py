"""LightGBM."""

from collections.abc import Collection, Mapping
from typing import Any

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.counting import Count, Frame
from fptc_tui.instrument.events import BoosterPrediction, BoostingCall
from fptc_tui.instrument.names import Names, locals_of

_USUAL_ROWS = 20_000  # of a file, which is counted only once it is binned
_LOOPS = (
    Names("lightgbm.engine", "train", "i init_iteration num_boost_round callbacks_after_iter"),
    Names("lightgbm.engine", "cv", "i num_boost_round callbacks_after_iter"),
)
_STOPPER = Names("lightgbm.callback", "_EarlyStoppingCallback")


def _rounds(frame: Frame, *_: Any) -> Count:
    seen = locals_of(frame, *_LOOPS)
    may_stop = any(type(each).__name__ == _STOPPER.path for each in seen["callbacks_after_iter"])
    done = seen["i"] - seen.get("init_iteration", 0)
    return Count("round", done, seen["num_boost_round"], may_stop, cheapens=True)


def _rows(dataset: Any) -> int:
    if dataset.data is None:  # it has been binned, and has let go of them
        return dataset.num_data()
    return getattr(dataset.data, "shape", (_USUAL_ROWS,))[0]


class LightGbmTraining(BoostingCall):
    library = "lightgbm"

    def read(self) -> None:
        given, data = self.given, self.given["train_set"]
        self.title, self.counter, self.rows = f"lightgbm.{self.name}", _rounds, _rows(data)
        self.rounds = {"n_estimators": given["num_boost_round"]} | dict(given["params"])
        sets = given.get("valid_sets") or []
        self.is_validated = self.name == "cv" or any(
            each is not data and (each.data is None or each.data is not data.data)
            for each in (sets if isinstance(sets, list | tuple) else [sets])
        )

    def features(self) -> int:
        return self.given["train_set"].num_feature()

    def on_rows(self, count: int) -> dict[str, Any]:
        data, sets = self.given["train_set"], self.given.get("valid_sets") or []
        sets = sets if isinstance(sets, list | tuple) else [sets]
        cut = {
            id(each): each.subset(list(range(0, each.num_data(), max(each.num_data() // count, 1))))
            for each in (data, *sets)
        }
        return {"train_set": cut[id(data)]} | (
            {"valid_sets": [cut[id(each)] for each in sets]} if sets else {}
        )


class LightGbmPrediction(BoosterPrediction):
    first_round_only = {"num_iteration": 1}


def _set_params(model: Any, params: Mapping[str, Any], _: Collection[str]) -> None:
    # Its own `set_params` would remember each of them as an extra one.
    vars(model).update(params)
    model._other_params.update({key: params[key] for key in params.keys() & model._other_params.keys()})


ADAPTER = Adapter(
    "lightgbm",
    oldest="4.5",
    module="lightgbm",
    functions={"train": LightGbmTraining, "cv": LightGbmTraining, "Booster.predict": LightGbmPrediction},
    needs=(Names("lightgbm.sklearn", "LGBMModel", "_other_params"),),
    counters={"LGBMModel": _rounds},
    reads=(*_LOOPS, _STOPPER),
    set_params=_set_params,
)
