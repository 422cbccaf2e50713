"""The report as JSON. Its keys are public: add to them, never change them."""

from typing import Any

from msgspec.structs import asdict

from fptc_store import Timing
from fptc_tui.analysis.accuracy import percent_error
from fptc_tui.analysis.anova import Anova
from fptc_tui.analysis.slopes import Group
from fptc_tui.report.methods import method_predictions
from fptc_tui.report.study import CalibrationResult, EvaluationResult, Study


def _count_key(model: str) -> str:
    return "iterations" if model == "logreg" else "trees"


def _timing(model: str, timing: Timing) -> dict[str, Any]:
    kept = "round", "features", "rows", "seconds", "cpu_seconds", "load", "threads", "hit_max_iter"
    return {**{key: getattr(timing, key) for key in kept}, "classes": 2, _count_key(model): timing.count}


def _failures(timings: list[Timing]) -> list[dict[str, Any]]:
    return [
        {"round": t.round, "features": t.features, "rows": t.rows, "cause": t.failure}
        for t in timings
        if t.failure
    ]


def _group(group: Group) -> dict[str, Any]:
    kept = "features", "median", "intercept", "r_squared", "spread", "noisy", "outlier_rounds"
    return {**{key: getattr(group, key) for key in kept}, "per_round": group.slopes}


def _anova(test: Anova) -> dict[str, Any]:
    kept = "excluded", "p_value", "kruskal_p", "eta_squared", "median_ratio", "verdict"
    return {key: getattr(test, key) for key in kept}


def _calibration(result: CalibrationResult) -> dict[str, Any]:
    run = result.run
    return {
        "id": run.id,
        "model": run.model,
        "current": result.current,
        "complete": result.complete,
        "protocol": {"preset": run.preset, "rounds": run.rounds, **asdict(run.protocol)},
        "timings": [_timing(run.model, timing) for timing in result.timings if timing.seconds],
        "failures": _failures(result.timings),
        "slopes": list(map(_group, result.groups)),
        "anova": list(map(_anova, result.anovas)),
        "corrected": {
            "slopes": list(map(_group, result.corrected_groups)),
            "anova": list(map(_anova, result.corrected_anovas)),
        },
    }


def _evaluation(result: EvaluationResult, study: Study) -> dict[str, Any]:
    run, data, actual = result.run, result.run.dataset, result.mean
    return {
        "id": run.id,
        "dataset": result.name,
        "model": run.model,
        "current": result.current,
        "complete": result.complete,
        "rows": data.rows,
        "features": data.features,
        "classes": data.classes,
        _count_key(run.model): result.count if run.model == "logreg" else result.count and int(result.count),
        "seconds": result.seconds,
        "hit_max_iter": any(timing.hit_max_iter for timing in result.timings),
        "failures": _failures(result.timings),
        "uses_true_q": run.model == "logreg",
        "errors": result.errors,
        "methods": [
            {"method": method, "predicted": seconds, "mape": percent_error(seconds, actual)}
            for method, seconds in method_predictions(result, study.rates).items()
            if seconds is not None and actual
        ],
    }


def document(study: Study) -> dict[str, Any]:
    host = study.host
    return {
        "host": {"fingerprint": host.fingerprint, "label": host.label, "parts": host.parts},
        "calibrations": list(map(_calibration, study.all_calibrations)),
        "evaluations": [_evaluation(result, study) for result in study.all_evaluations],
    }
