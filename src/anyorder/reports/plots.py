"""Plots as inline SVG. Series differ by mark and dash as well as by colour."""

import io
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter, ScalarFormatter

from anyorder.reports.tables import printable
from anyorder.stats import Floats, Interval

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = ("#d55e00", "#565f6a", "#cc79a7", "#e69f00", "#0072b2", "#009e73", "#56b4e9")
_MARKS = "osv^DPX"
_DASHES = ("-", "--", ":", "-.", (0, (6, 1)), (0, (3, 1, 1, 1, 1, 1)), (0, (1, 3)))
_INK = "#1c2127"


def _style(series: int) -> dict[str, Any]:
    return {"color": _COLOURS[series % len(_COLOURS)], "marker": _MARKS[series % len(_MARKS)]}


def _axes(x: str, y: str, size: tuple[float, float] = (5.2, 3.0)) -> Axes:
    axes = Figure(figsize=size, layout="constrained").add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set(xlabel=x, ylabel=y)
    return axes


def _svg(axes: Axes) -> str:
    file = io.StringIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    # Text stays text, and a fixed salt makes the same result give the same page.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "anyorder"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text, not Matplotlib's
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    text = file.getvalue()
    return text[text.index("<svg") :]


def _literal(name: str) -> str:
    return printable(name).replace("$", r"\$")


def _tick(name: str) -> str:
    """On two lines at most, or it would leave the plot no room. Tables have it whole."""
    return _literal("\n".join(textwrap.wrap(name, 22, max_lines=2, placeholder="...")))


def _reach(value: float, interval: Interval) -> list[list[float]]:
    return [[max(0.0, value - interval[0])], [max(0.0, interval[1] - value)]]


def interval_bars(
    values: Mapping[str, tuple[float, Interval]], *, label: str, describe: Callable[[float], str]
) -> str:
    """Rates, one bar each."""
    axes = _axes(label, "")
    for series, (name, (value, interval)) in enumerate(values.items()):
        axes.barh(
            name, value, xerr=_reach(value, interval), color=_style(series)["color"], ecolor=_INK, capsize=3
        )
        axes.annotate(describe(value), (interval[1], series), (6, 0), textcoords="offset points", va="center")
    axes.invert_yaxis()
    axes.set_xlim(0, 1.15 * max(interval[1] for _, interval in values.values()))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return _svg(axes)


def changes(values: Mapping[str, tuple[float, Interval]], *, label: str, margin: float) -> str:
    """Relative changes of either sign, one point each, over a band of `margin` round zero."""
    axes = _axes(label, "", (5.2, 1.0 + 0.35 * len(values)))
    axes.axvspan(-margin, margin, color="#d5dae0")
    axes.axvline(0, color="#565f6a", linewidth=0.8)
    for index, (value, interval) in enumerate(values.values()):
        axes.errorbar(value, index, xerr=_reach(value, interval), capsize=3, **_style(0))
    axes.set_yticks(range(len(values)), [_tick(name) for name in values])
    axes.set_ylim(len(values) - 0.5, -0.5)
    axes.xaxis.set_major_formatter(lambda value, _: f"{value * 100:+.3g}%" if value else "0")
    return _svg(axes)


def columns(values: Mapping[str, float], *, x: str, y: str, reference: tuple[float, str]) -> str:
    axes = _axes(x, y)
    axes.bar(list(values), list(values.values()), color="#0072b2")
    axes.set_xticks(range(0, len(values), 1 if len(values) <= 26 else len(values) // 10))
    axes.axhline(reference[0], color=_INK, linestyle="--", linewidth=1, label=reference[1])
    axes.margins(y=0.2)
    axes.legend(frameon=False, loc="upper right")
    return _svg(axes)


def points(values: Mapping[str, tuple[float, float, Interval]], *, x: str, y: str) -> str:
    """One point each, with the interval of its height, over a logarithmic axis."""
    axes = _axes(x, y)
    for series, (name, (left, up, interval)) in enumerate(values.items()):
        axes.errorbar(left, up, _reach(up, interval), linestyle="", capsize=3, label=name, **_style(series))
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.xaxis.set_minor_locator(NullLocator())
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return _svg(axes)


def lines(curves: Mapping[str, tuple[Floats, Floats]], *, x: str, y: str) -> str:
    """Rates against rates."""
    axes = _axes(x, y)
    for series, (name, (left, up)) in enumerate(curves.items()):
        dash = _DASHES[series % len(_DASHES)]
        every = (len(left) - 1, len(left))
        axes.plot(left, up, label=name, linestyle=dash, markevery=every, markersize=4, **_style(series))
    axes.set(xlim=(0, 1.02), ylim=(0, None))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5), handlelength=3)
    return _svg(axes)


def reliability(bins: Sequence[Mapping[str, float]], *, series: int) -> str:
    axes = _axes("confidence", "accuracy", (2.6, 2.6))
    axes.plot([0, 1], [0, 1], color=_INK, linestyle="--", linewidth=1)
    rows = sum(each["rows"] for each in bins)
    sizes = [300 * each["rows"] / rows for each in bins]
    axes.scatter([b["confidence"] for b in bins], [b["accuracy"] for b in bins], sizes, **_style(series))
    axes.set(xlim=(0, 1.06), ylim=(-0.06, 1.06), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    return _svg(axes)


def bands(curves: Mapping[str, tuple[int, Floats]], *, y: str, rates: bool) -> str:
    """Each curve is its series' number and its points: a depth, a value, and the ends of its interval."""
    axes = _axes("depth of the piece", y, (5.2, 3.0 + 0.1 * len(curves)))
    for name, (series, points) in curves.items():
        style, dash = _style(series), _DASHES[series % len(_DASHES)]
        depths, values, low, high = points.T
        axes.fill_between(depths, low, high, color=style["color"], alpha=0.13, linewidth=0)
        axes.plot(depths, values, label=_literal(name), linestyle=dash, markersize=4, **style)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    if rates:
        axes.set_ylim(-0.03, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), handlelength=3)
    return _svg(axes)


def heat_map(curves: Mapping[str, Sequence[float]]) -> str:
    """Rates over evenly spaced depths, with the number in each cell."""
    lines = list(curves.values())
    points = len(lines[0])
    axes = _axes("depth of the piece", "", (5.2, 1.0 + 0.35 * len(lines)))
    axes.pcolormesh(lines, cmap="cividis", vmin=0, vmax=1)
    for row, line in enumerate(lines if points <= 11 else ()):
        for column, value in enumerate(line):
            ink = "white" if value < 0.55 else _INK
            axes.text(
                column + 0.5, row + 0.5, f"{100 * value:.0f}", ha="center", va="center", color=ink, size=9.5
            )
    axes.set_xticks([0.5, points / 2, points - 0.5], ["0%", "50%", "100%"])
    axes.set_yticks([row + 0.5 for row in range(len(lines))], [_tick(name) for name in curves])
    axes.invert_yaxis()
    return _svg(axes)


def sweeps(curves: Mapping[str, tuple[int, Floats]], *, y: str) -> str:
    """As `bands`, over the prompt's length. A point also has its worst position, and what that must keep."""
    axes = _axes("length of the prompt, in tokens", y, (5.2, 3.0 + 0.1 * len(curves)))
    for name, (series, points) in curves.items():
        style = _style(series)
        lengths, means, low, high, worst, threshold = points.T
        axes.fill_between(lengths, low, high, color=style["color"], alpha=0.13, linewidth=0)
        axes.plot(lengths, means, label=_literal(name), markersize=4, **style)
        axes.plot(lengths, worst, linestyle="--", markersize=4, fillstyle="none", **style)
        axes.axhline(threshold[0], color=style["color"], linestyle=":", linewidth=1)
    ticks = sorted({int(length) for _, points in curves.values() for length in points[:, 0]})
    axes.set_xscale("log", base=2)
    axes.set_xticks(ticks, [f"{each / 1000:g}k" if each >= 1000 else str(each) for each in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_ylim(-0.03, 1.03)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), handlelength=3)
    return _svg(axes)
