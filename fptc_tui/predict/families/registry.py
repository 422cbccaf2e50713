"""Which family a model belongs to. Other packages add theirs by entry point."""

from functools import cache
from importlib import metadata
from typing import Any

from fptc_tui.measure.process import cause_of
from fptc_tui.predict.families import (
    boosting,
    ensembles,
    fallback,
    forests,
    kmeans,
    linear,
    mlp,
    neighbours,
    sag,
    svm,
    trees,
)
from fptc_tui.predict.families.boosters.family import BOOSTERS
from fptc_tui.predict.families.catalogue.family import CATALOGUE
from fptc_tui.predict.families.family import Family
from fptc_tui.warning import CodedWarning

ENTRY_POINTS = "fptc_tui.families"
OURS = (
    forests.FOREST,
    forests.EXTRA_TREES,
    trees.TREE,
    boosting.BOOSTING,
    boosting.HISTOGRAM,
    sag.SAG,
    linear.SMOOTH,
    linear.LIBLINEAR,
    svm.KERNEL,
    mlp.MLP,
    kmeans.KMEANS,
    neighbours.NEIGHBOURS,
    *BOOSTERS,
)
FALLBACKS = (*CATALOGUE, ensembles.ENSEMBLE, fallback.GENERAL)


@cache
def added() -> tuple[tuple[Family, ...], tuple[str, ...]]:
    """Return other packages' families, and a warning for each that is broken."""
    families, warnings = [], []
    for point in metadata.entry_points(group=ENTRY_POINTS):
        try:
            if not isinstance(family := point.load(), Family):
                raise TypeError(f"{point.value} is no fptc_tui.Family")
            families.append(family)
        except Exception as error:
            warnings.append(
                CodedWarning("broken-family", f"The family {point.name!r} was left out ({cause_of(error)}).")
            )
    return tuple(families), tuple(warnings)


def family_of(model: Any) -> Family:
    return next(family for family in (*added()[0], *OURS, *FALLBACKS) if family.covers(model))


def rounds_parameter(model: Any) -> str | None:
    """Name the parameter that counts its trees or iterations."""
    return family_of(model).rounds_parameter(model)


def has_formula(model: Any) -> bool:
    """Say whether its cost from a shape is a formula of its own, and not a guess for any estimator."""
    return family_of(model) not in FALLBACKS
