"""An estimate, as the JSON of `predict`."""

from dataclasses import asdict

from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.predict.core.scaling import enough_cores
from fptc_tui.report.answers import Document

_FIGURES: tuple[str, ...] = (
    "seconds",
    "low",
    "high",
    "peak_bytes",
    "complete",
    "cores",
    "warning_codes",
    "scale",
)
_FIGURES += "peak_low_bytes", "peak_high_bytes", "idle_seconds"


def _along(key: str, points: dict[int, Estimate]) -> list[Document]:
    return [{key: n, "seconds": at.seconds, "low": at.low, "high": at.high} for n, at in points.items()]


def figures_of(
    found: Estimate, deadline: float | None, curve: dict[int, Estimate], scaling: dict[int, Estimate]
) -> Document:
    """Return the keys that another price changes."""
    return {
        **{key: getattr(found, key) for key in _FIGURES},
        "warnings": list(map(str, found.warnings)),
        "rows": found.rows or None,
        "breakdown": [{"name": name, "seconds": seconds} for name, seconds in found.breakdown],
        "tree": [branch.document() for branch in found.tree],
        "deadline_seconds": deadline,
        "meets_deadline": deadline and found.meets(deadline),
        "curve": _along("rows", curve),
        "scaling": _along("cores", scaling),
        "enough_cores": enough_cores(scaling),
        "core_hours": found.cores * found.seconds / 3600,
    }


def facts_of(found: Estimate, model: str) -> Document:
    return {
        **{
            key: getattr(found, key)
            for key in (
                "method",
                "cost_seconds",
                "writes",
                "host",
                "partition",
                "sandbox",
                "device",
                "device_peak_bytes",
            )
        },
        "features": found.features or None,
        "model": model,
        "stopped": found.stopped and asdict(found.stopped),
        "blocked": list(map(asdict, found.blocked)),
    }
