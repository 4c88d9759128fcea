"""The report's charts, as SVG. They hold no run or class name: the page sets those as text."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gcisg_plugins.analysis.alignment import BIN_EDGES, LayerHistograms
from gcisg_plugins.analysis.pictures import data_uri

Points = Sequence[tuple[float, float | None]]
_DASHES = ("solid", "dashed", "dotted")  # the same words in matplotlib and CSS
_LAYERS_SHOWN = 6
_chart_style = rc_context(
    {
        "text.parse_math": False,
        "text.usetex": False,
        "svg.hashsalt": "gcisg",  # the same runs give the same page
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
)


def run_style(index: int) -> tuple[str, str]:
    """The colour and dash of a run's lines."""
    return to_hex(colormaps["tab10"](index % 10)), _DASHES[index // 10 % len(_DASHES)]


def _embedded(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return data_uri("image/svg+xml", file.getvalue())


@_chart_style
def line_chart(
    lines: Sequence[Points], across: str, limits: tuple[float, float] | None = None
) -> str:
    """One line for each run, in the runs' order; an empty one is left out."""
    figure = Figure((3.9, 2.5), layout="constrained")
    axes = figure.subplots()
    for index, points in enumerate(lines):
        if points:
            colour, dash = run_style(index)
            marker = "." if len(points) < 60 else ""
            axes.plot(*np.array(points, float).T, color=colour, linestyle=dash, marker=marker)
    axes.set(xlabel=across, ylim=limits)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.grid(alpha=0.25)
    return _embedded(figure)


@_chart_style
def histogram_chart(layers: Sequence[LayerHistograms]) -> str:
    """Columns are layers, evenly spaced in depth; rows are channels."""
    depths = np.linspace(0, len(layers) - 1, min(len(layers), _LAYERS_SHOWN)).round().astype(int)
    rows = max(len(layers[depth].channels) for depth in depths)
    figure = Figure((2 * len(depths), 1.1 * rows + 0.7))
    figure.subplots_adjust(left=0.01, right=0.99, top=0.87, bottom=0.14, hspace=0.15, wspace=0.12)
    grid = figure.subplots(rows, len(depths), sharex=True, squeeze=False)
    for column, depth in zip(grid.T, depths, strict=True):
        layer = layers[depth]
        name = ".".join(layer.layer.split(".")[-4:])
        column[0].set_title(f"{name}\nlayer {depth + 1}, overlap {layer.overlap:.2f}", fontsize=8)
        for axes, channel, *shares in zip(column, layer.channels, *layer.shares, strict=False):
            for domain, share in zip(("source", "target"), shares, strict=True):
                axes.stairs(share, BIN_EDGES, fill=True, alpha=0.55, label=domain)
            axes.text(0, 1, f"#{channel}", transform=axes.transAxes, va="top", fontsize=8)
            axes.set(xticks=[-3, 0, 3], yticks=[])
            axes.spines["left"].set_visible(False)
    figure.legend(
        *grid[0, 0].get_legend_handles_labels(), loc="lower center", ncols=2, frameon=False
    )
    return _embedded(figure)
