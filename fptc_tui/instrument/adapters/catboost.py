"""CatBoost. Its estimators follow scikit-learn's conventions without descending from its base class."""

import os
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.counting import Count, Frame
from fptc_tui.instrument.events import EstimatorCall, TrainingCall, TrainingStep
from fptc_tui.instrument.names import Names, locals_of

_FIT = Names("catboost.core", "CatBoost._fit", "params train_params")
_TAIL_BYTES = 200


def _rounds(frame: Frame, _: Any, seconds: float) -> Count:
    """Read the file that it keeps. Its loop is native, and a callback would be saved in the model."""
    seen = locals_of(frame, _FIT)
    params = seen["params"]
    limit = next((params[name] for name in ("iterations", "n_estimators") if name in params), 1000)
    with Path(params.get("train_dir", "catboost_info"), "time_left.tsv").open("rb") as file:
        status = os.fstat(file.fileno())
        file.seek(max(status.st_size - _TAIL_BYTES, 0))
        done, milliseconds, _ = file.read().split(b"\n")[-2].split()
    # An earlier fit may have left the file, and one in another process may be writing it.
    if not int(milliseconds) / 1000 <= seconds - (time.time() - status.st_mtime) + 0.05:
        raise LookupError(file.name)
    may_stop = bool(seen["train_params"]["eval_sets"]) and any(key.startswith("od_") for key in params)
    return Count("round", int(done) + 1, limit, may_stop)


class CatBoostValidation(TrainingCall):
    title = "catboost.cv"


def _remake(model: Any) -> Any:
    kind, params = type(model), model.get_params(deep=False)
    return kind(params) if kind.__name__ == "CatBoost" else kind(**params)  # the base class takes them as one


def _set_params(model: Any, params: Mapping[str, Any], absent: Collection[str]) -> None:
    # Its own `set_params` refuses once it is fitted.
    kept = {key: value for key, value in model._init_params.items() if key not in absent}
    model._init_params, model._canonized_params = kept | dict(params), None


ADAPTER = Adapter(
    "catboost",
    oldest="1.2.7",
    module="catboost",
    functions={
        "cv": CatBoostValidation,
        "CatBoost._train": TrainingStep,
        "CatBoost._tune_hyperparams": TrainingStep,
    },
    models={"CatBoost": EstimatorCall},
    needs=(Names("catboost.core", "_CatBoostBase", "_init_params"),),
    counters={"CatBoost": _rounds},
    reads=(_FIT,),
    remake=_remake,
    quiet_params={"allow_writing_files": False},
    set_params=_set_params,
)
