"""A figure in characters, through plotext."""

import math
from collections.abc import Sequence
from typing import Any

import plotext

from fptc_tui.report.figure import Figure

_COLOURS = ("blue+", "orange", "green", "magenta", "red", "cyan")
# Distinct shapes, so that the series differ without colour too.
_MARKERS = ("●", "×", "◆")


def _tick(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def _round_ticks(values: Sequence[float], most: int, logarithmic: bool) -> list[float]:
    """Place ticks at 1, 2 and 5 times a power of ten."""
    low, high = min(values), max(values)
    if logarithmic:
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        choices = ([f * 10.0**p for p in powers for f in factors] for factors in ((1, 2, 5), (1, 3), (1,)))
        inside = [[tick for tick in ticks if low <= tick <= high] for ticks in choices]
        return next((ticks for ticks in inside if len(ticks) <= most), inside[-1]) or [low]
    if low == high:
        return [low]
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= most)
    return [step * i for i in range(math.ceil(low / step), math.floor(high / step) + 1)] or [low]


def draw(plot: Any, figure: Figure, width: int, height: int) -> None:
    """Draw a figure. The legend is left to `legend`, since plotext's own covers the data."""

    def placed(values: Sequence[float]) -> list[float]:
        # plotext's own log axis fails on a redraw.
        return [math.log10(value) for value in values] if figure.logarithmic else list(values)

    plot.clear_figure()
    looks = zip(figure.series, _looks(figure), strict=True)
    # Guides first, since what is drawn later covers them.
    for series, (marker, colour) in sorted(looks, key=lambda pair: pair[0].style != "guide"):
        xs, ys = zip(*series.points, strict=True)
        paint = plot.scatter if series.style in ("points", "boxes") else plot.plot
        paint(placed(xs), placed(ys), marker=marker, color=colour, yside="right" if series.right else "left")
    xs = tuple(x for series in figure.series for x, _ in series.points)
    room = max(width // 10, 2)
    ticks = figure.x_ticks[:: -(-len(figure.x_ticks) // room) or 1] or _round_ticks(
        xs, room, figure.logarithmic
    )
    plot.xticks(placed(ticks), list(map(_tick, ticks)))
    for side, label in (("left", figure.y_label), ("right", figure.right_label)):
        values = [
            y for series in figure.series if series.right == (side == "right") for _, y in series.points
        ]
        if values:
            if not figure.logarithmic:
                values += [0, 1.05 * max(values)]  # from zero, or noise would look like a trend
                plot.ylim(min(values), max(values), yside=side)
            ticks = _round_ticks(values, max(height // 3, 3), figure.logarithmic)
            plot.yticks(placed(ticks), list(map(_tick, ticks)), yside=side)
            plot.ylabel(label, yside=side)
    plot.xlabel(figure.x_label)


def _looks(figure: Figure) -> list[tuple[str, str]]:
    looks, colour, scatters = [], -1, 0
    for series in figure.series:
        colour += bool(series.name)  # a nameless series belongs with the one before
        scatter = series.style in ("points", "boxes")
        marker = (
            _MARKERS[scatters % len(_MARKERS)] if scatter else "·" if series.style == "guide" else "braille"
        )
        scatters += scatter
        looks.append((marker, _COLOURS[colour % len(_COLOURS)]))
    return looks


def legend(figure: Figure) -> str:
    """Write the legend with ANSI colours."""
    return "  ".join(
        f"{plotext.colorize('⠒⠒' if marker == 'braille' else marker, colour)} {series.name}"
        for series, (marker, colour) in zip(figure.series, _looks(figure), strict=True)
        if series.name
    )


def print_figure(figure: Figure) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console()
    draw(plotext, figure, console.width, 14)
    plotext.theme("clear")
    plotext.plotsize(console.width, 14)
    console.print(Text(figure.title, style="bold"), Text.from_ansi(legend(figure)))
    console.print(Text.from_ansi(plotext.build()))
