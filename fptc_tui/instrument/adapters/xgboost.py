"""XGBoost."""

from typing import Any

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.counting import Count, Frame
from fptc_tui.instrument.events import BoosterPrediction, BoostingCall
from fptc_tui.instrument.names import Names, locals_of

_LOOPS = tuple(Names("xgboost.training", name, "i num_boost_round callbacks") for name in ("train", "cv"))


def _rounds(frame: Frame, *_: Any) -> Count:
    seen = locals_of(frame, *_LOOPS)
    may_stop = any(type(each).__name__ == "EarlyStopping" for each in seen["callbacks"])
    return Count("round", seen["i"], seen["num_boost_round"], may_stop, cheapens=True)


class XgBoostTraining(BoostingCall):
    library = "xgboost"

    def read(self) -> None:
        given, data = self.given, self.given["dtrain"]
        self.title, self.counter, self.rows = f"xgboost.{self.name}", _rounds, data.num_row()
        self.rounds = {"n_estimators": given["num_boost_round"]}
        sets = list(given.get("evals") or ())  # of which only the last can stop it
        self.is_validated = self.name == "cv" or bool(sets and sets[-1][0] is not data)

    def features(self) -> int:
        return self.given["dtrain"].num_col()

    def on_rows(self, count: int) -> dict[str, Any]:
        def cut(data: Any) -> Any:
            return data.slice(list(range(0, data.num_row(), max(data.num_row() // count, 1))))

        sets = [(cut(data), name) for data, name in self.given.get("evals") or ()]
        return {"dtrain": cut(self.given["dtrain"])} | ({"evals": sets} if sets else {})


class XgBoostPrediction(BoosterPrediction):
    first_round_only = {"iteration_range": (0, 1)}


ADAPTER = Adapter(
    "xgboost",
    oldest="2.1",
    module="xgboost",
    functions={"train": XgBoostTraining, "cv": XgBoostTraining, "Booster.predict": XgBoostPrediction},
    counters={"XGBModel": _rounds},
    reads=_LOOPS,
)
