"""Figures as SVG or PNG files, through matplotlib."""

import re
from pathlib import Path
from typing import Any

from fptc_tui.errors import FptcError
from fptc_tui.report.figure import Figure, Series


def _draw(axes: Any, series: Series, colour: str) -> None:
    xs, ys = zip(*series.points, strict=True)
    if series.style == "boxes":
        places = sorted(set(xs))
        width = (places[-1] - places[0] or places[0]) / (3 * len(places))
        axes.boxplot(
            [[y for x, y in series.points if x == at] for at in places], positions=places, widths=width
        )
    else:
        shape = {"line": "-", "points": "o", "guide": "--"}[series.style]
        axes.plot(xs, ys, shape, color=colour, label=series.name or None, markersize=4)


def _canvas(figure: Figure) -> Any:
    from matplotlib.figure import Figure as Canvas

    canvas = Canvas(figsize=(7, 4), layout="constrained")
    left = canvas.subplots()
    right = left.twinx() if figure.right_label else left
    colour = -1
    for series in figure.series:
        colour += bool(series.name)  # a nameless series belongs with the one before
        _draw(right if series.right else left, series, f"C{colour}")
    right.set_ylabel(figure.right_label)
    scale = "log" if figure.logarithmic else "linear"
    left.set(xlabel=figure.x_label, ylabel=figure.y_label, xscale=scale, yscale=scale)
    left.set_title(figure.title, parse_math=False)
    if figure.x_ticks:
        left.set_xticks(
            figure.x_ticks, map(str, figure.x_ticks), rotation=(45 if len(figure.x_ticks) > 8 else 0)
        )
    canvas.legend(loc="outside lower center", ncols=4, frameon=False)
    return canvas


def save_figures(figures: list[Figure], report: Path, kind: str) -> list[tuple[str, str]]:
    """Save them into a folder beside the report, and return each title with its path from there."""
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise FptcError(
            "Saving figures needs matplotlib. Install it, or fptc-tui's `figures` extra."
        ) from error
    folder, saved = report.with_name(f"{report.stem}-figures"), []
    for number, figure in enumerate(figures, 1):
        folder.mkdir(exist_ok=True)
        name = f"{number:02d}-{re.sub('[^a-z0-9]+', '-', figure.title.lower())[:60]}.{kind}"
        _canvas(figure).savefig(folder / name, dpi=130)
        saved.append((figure.title, f"{folder.name}/{name}"))
    return saved
