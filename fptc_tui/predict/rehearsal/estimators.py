"""What becomes of an estimator's call: a composite's runs as it is, and a leaf's is priced or timed."""

from collections import defaultdict
from typing import Any

from fptc_tui.predict.core.branches import FIT_METHODS
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.probing.sampler import Sampler
from fptc_tui.predict.probing.threads import in_threads
from fptc_tui.predict.rehearsal import stand_ins, transformers
from fptc_tui.predict.rehearsal.bill import Block, Timed
from fptc_tui.predict.rehearsal.call import Call
from fptc_tui.predict.rehearsal.roles import (
    TRIED_ROWS,
    fits_others,
    holds_estimators,
    is_foreign,
    is_predictor,
)
from fptc_tui.predict.rehearsal.settings import token
from fptc_tui.predict.rehearsal.stage import Scope, Stage

_PREDICTIONS = {"predict", "predict_proba", "predict_log_proba", "decision_function", "score_samples"}
METHODS = (
    FIT_METHODS
    | _PREDICTIONS
    | {"transform", "apply", "kneighbors", "staged_predict", "staged_predict_proba"}
)
_STOP_SPREAD = 0.7
_MAY_STOP = "{} stops by what its fits find, which stand-ins cannot show, so the interval is wide."


def _step_name(scope: Scope, model: Any) -> str | None:
    """What its composite calls it. The composite may have cloned it."""
    if scope.step_names is None:
        scope.step_names, own = defaultdict(list), scope.model.get_params(deep=False)
        for name, step in scope.model.get_params(deep=True).items():
            if "__" not in name and name not in own:
                scope.step_names[type(step)].append((name, step))
    steps = scope.step_names.get(type(model), [])
    if len(steps) > 1:
        same = [each for each in steps if each[1] is model]
        steps = same or [each for each in steps if token(each[1]) == token(model)]
    return steps[0][0] if steps else None


def _name(stage: Stage, call: Call) -> str:
    if call.method in FIT_METHODS and getattr(stage.scope.model, "refit", False):
        return "refit"
    if call.model is stage.asked:
        return ""
    owner = next((scope for scope in reversed(stage.scopes) if scope.model is not None), None)
    return (owner and _step_name(owner, call.model)) or call.title


def _is_composite(stage: Stage, call: Call) -> bool:
    model = call.model
    if holds_estimators(model):
        return True
    if (
        is_foreign(model)
        and type(model) not in stage.composite_classes
        and call.method in FIT_METHODS
        and call.has_rows
    ):
        with in_threads():
            stage.composite_classes[type(model)] = fits_others(model, Sampler(call.spec()).sample(TRIED_ROWS))
    return stage.composite_classes.get(type(model), False)


def _composite_block(stage: Stage, call: Call, name: str) -> Block:
    params = call.model.get_params(deep=False) if call.method in FIT_METHODS else {}
    if any(params.get(key) is not None for key in ("tol", "stop_probability", "criterion")):
        warning = _MAY_STOP.format(type(call.model).__name__)
        return Block(name, stage.place(), spread=_STOP_SPREAD, warnings=(warning,))
    return Block(name, stage.place())


def _leaf(stage: Stage, call: Call, name: str) -> Any:
    model = call.model
    if call.has_rows:
        if call.method not in FIT_METHODS and stand_ins.stands_in(stage, model):
            return stand_ins.predict(stage, call, name)
        if call.method in FIT_METHODS - {"fit_resample"} and is_predictor(model):
            return stand_ins.fit(stage, call, name)
        if hasattr(model, "fit_transform") and call.method in ("fit", "fit_transform", "transform"):
            with in_threads():
                return transformers.run(stage, call, name)
    with in_threads():
        result, seconds = call.timed()
    stage.add(Timed(name, stage.place(), Work(seconds, evidence="measured"), call.method in _PREDICTIONS))
    return result


def _has_params(stage: Stage, model: Any) -> bool:
    """A class that is never cloned may ignore scikit-learn's conventions. Its code simply runs."""
    if type(model) not in stage.conventional_classes:
        try:
            model.get_params(deep=False)
        except (AttributeError, RuntimeError, TypeError):
            return False
        stage.conventional_classes.add(type(model))
    return True


def intercept(stage: Stage, call: Call) -> Any:
    if call.model is stage.scope.model or call.takes_only_labels or not _has_params(stage, call.model):
        return call.run()
    with stage.offstage():
        name = _name(stage, call)
        if not _is_composite(stage, call):
            return _leaf(stage, call, name)
        block = _composite_block(stage, call, name)
    with stage.inside(block, model=call.model, site=type(call.model)):
        return call.run()
