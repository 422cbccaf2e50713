"""Durations, sizes and names, as people read and type them."""

import math
import re
import time

from fptc_tui.errors import InputError

_UNITS = {
    spelling: seconds
    for seconds, spellings in (
        (0.001, "ms"),
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
    )
    for spelling in spellings.split()
}
MOST_SCALE = 1000
LEAST_EFFORT = 0.001
_MOST_BYTES = 2**50
_PART = r"(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)\s*"
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def parse_duration(text: str) -> float:
    """Read seconds from `90s`, `15m`, `1h30m` or a bare number of seconds."""
    typed = text.strip().lower()
    if re.fullmatch(r"[\d.]+", typed):
        typed += "s"
    parts = re.findall(_PART, typed) if re.fullmatch(f"(?:{_PART})+", typed) else []
    seconds = sum(float(amount) * _UNITS.get(unit, math.nan) for amount, unit in parts)
    if not 0 < seconds < math.inf:
        raise InputError(f"{text!r} is not a duration above zero. Write it like 90s, 15m, 2h or 1h30m.")
    return seconds


def parse_memory(text: str) -> int:
    """Read a size in sbatch's units, which are binary, and megabytes by default."""
    found = re.fullmatch(r"(\d{1,16}(?:\.\d+)?)\s*(?:([kmgt])i?b?)?", text.strip().lower(), re.A)
    count = int(float(found[1]) * 1024 ** ("kmgt".index(found[2] or "m") + 1)) if found else 0
    if not 0 < count <= _MOST_BYTES:
        raise InputError(f"{text!r} is not an amount of memory. Write it like 800M or 16G.")
    return count


def parse_counts(text: str) -> tuple[int, ...]:
    """Read sorted, distinct whole numbers from `100,200,400`."""
    words = [word for word in re.split(r"[,;\s]+", text) if word]
    if not words or not all(re.fullmatch(r"[1-9][0-9]{0,11}", word) for word in words):
        raise InputError(f"{text!r} is not a list of whole numbers above zero. Write it like 100,500,1000.")
    return tuple(sorted({int(word) for word in words}))


def parse_count(text: str, most: int) -> int:
    """Read a count from `5000`, `5,000`, `5k` or `1.5M`."""
    found = re.fullmatch(
        r"(\d{1,3}(?:[, _]\d{3}){1,4}|\d{1,15})|(\d{1,6}(?:\.\d+)?) ?([km])", text.strip().lower(), re.A
    )
    count = 0.0
    if found:
        count = (
            int(re.sub(r"\D", "", found[1])) if found[1] else float(found[2]) * {"k": 1e3, "m": 1e6}[found[3]]
        )
    if not 1 <= count <= most:
        raise InputError(f"{text!r} is not a whole number from 1 to {most:,}. Write it like 5000 or 5k.")
    return round(count)


def parse_scale(text: str) -> float:
    """Read a factor from `3`, `0.5` or `3x`."""
    found = re.fullmatch(r"(\d{1,9}(?:\.\d*)?|\.\d+) ?[x×]?", text.strip().lower(), re.A)
    if not (found and 1 / MOST_SCALE <= float(found[1]) <= MOST_SCALE):
        raise InputError(
            f"{text!r} is not a factor from {1 / MOST_SCALE} to {MOST_SCALE:,}. Write it like 3 or 0.5."
        )
    return float(found[1])


def parse_effort(text: str) -> float:
    """Read a share from `20%` or `0.2`. A bare `1` is refused, since it could mean either."""
    found = re.fullmatch(r"(\d{1,3}(?:\.\d*)?|\.\d+) ?(%?)", text.strip(), re.A)
    share = float(found[1]) / (100 if found[2] else 1) if found else 0
    if not (found and LEAST_EFFORT <= share <= 1) or (share == 1 and not found[2]):
        raise InputError(
            f"{text!r} is not a share from {LEAST_EFFORT:.1%} to 100%. Write it like 20% or 0.2."
        )
    return share


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    if seconds < 0.9995:
        return f"{seconds * 1000:.3g} ms"
    if seconds < 59.95:
        return f"{seconds:.3g} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes}m {rest:02d}s"
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h {minutes:02d}m" if hours < 48 else f"{hours // 24:,}d {hours % 24}h"


def clock(seconds: float) -> str:
    """Write a time that moves, without the fractions that would only flicker."""
    return f"{round(seconds)} s" if seconds < 59.5 else duration(max(seconds, 60))


def time_left(remaining: float | None, low: float | None, high: float | None, overdue: bool) -> str:
    if remaining is None or low is None or high is None:
        return "overdue" if overdue else "time left unknown"
    return f"{clock(remaining)} left ({clock(low)} to {clock(high)})"


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def memory_text(count: float) -> str:
    """Write a peak of memory, which cannot be measured to the byte."""
    return size(count) if count >= 1e6 else "under 1 MB"


def moment(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(timestamp))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def plain(text: str) -> str:
    """Return the text with its control characters spelled out, so that no terminal acts on them."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
