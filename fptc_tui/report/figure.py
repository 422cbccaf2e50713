"""A figure as data, for the terminal and for image files alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Series:
    name: str
    style: Literal["line", "points", "boxes", "guide"]  # boxes: the spread of the values at each x
    points: Sequence[tuple[float, float]]
    right: bool = False


@dataclass(frozen=True)
class Figure:
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    right_label: str = ""
    logarithmic: bool = False
    x_ticks: Sequence[float] = ()
