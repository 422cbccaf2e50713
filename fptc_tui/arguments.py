"""Checks of the numbers that Python's functions are given."""

from datetime import timedelta
from numbers import Real
from typing import Any

from fptc_tui.errors import InputError
from fptc_tui.text import LEAST_EFFORT, MOST_SCALE, parse_duration, parse_effort

Duration = float | str | timedelta
_LONGEST_SECONDS = 1e12


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def seconds_in(value: Any, what: str) -> float:
    if isinstance(value, str):
        value = parse_duration(value)
    elif isinstance(value, timedelta):
        value = value.total_seconds()
    if not (_is_number(value) and 0 < value < _LONGEST_SECONDS):
        raise InputError(
            f"The {what} must be seconds above zero and below 1e12, or a duration such as '90s'."
        )
    return float(value)


def scale_in(value: Any) -> float:
    if not (_is_number(value) and 1 / MOST_SCALE <= value <= MOST_SCALE):
        raise InputError(f"scale must be a number from {1 / MOST_SCALE} to {MOST_SCALE:,}.")
    return float(value)


def effort_in(value: Any) -> float | None:
    if value is None or isinstance(value, str):
        return None if value is None else parse_effort(value)
    if not (_is_number(value) and LEAST_EFFORT <= value <= 1):
        raise InputError(
            f"effort must be a share from {LEAST_EFFORT} to 1, such as 0.2, or a text such as '20%'."
        )
    return float(value)


def count_in(value: Any, what: str, most: int) -> int:
    if not (_is_number(value) and 1 <= value <= most and value == int(value)):
        raise InputError(f"{what} must be a whole number from 1 to {most:,}.")
    return int(value)
