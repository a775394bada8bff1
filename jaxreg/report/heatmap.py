"""Draw every optimizer on every case as one grid of costs relative to the case's best."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from jaxreg.report.canvas import FAINT, INK, LABEL_SIZE, RED, WIDTH, short, text_width
from jaxreg.results import Comparison, Study

# Inches.
_ROW, _FOOT = 0.23, 0.3
_NARROWEST, _WIDEST = 0.3, 0.95
_LONGEST_LABEL = 3.0
_PALEST = 1.5  # decades behind the best
_FAILED, _ABSENT = (0.984, 0.925, 0.922), (1.0, 1.0, 1.0)
_KEY = "cost over the best optimizer's; bold: first place; × out of steps, ↑ diverged, ! error"
_SIGNS = {"diverged": "↑", "error": "!"}

Cell = tuple[str, tuple[float, ...], str, str]  # text, background, text colour, weight


def draw_heatmap(study: Study) -> Figure:
    """Return the grid, with the longer of its two sides running down the page."""
    rows = [comparison.case.name for comparison in study.comparisons]
    columns = [standing.optimizer for standing in study.standings]
    cells = [[_cell(comparison, name) for name in columns] for comparison in study.comparisons]
    if len(columns) > max(len(rows), 12):
        rows, columns, cells = columns, rows, [list(line) for line in zip(*cells, strict=True)]
    rows, columns = ([short(name, _LONGEST_LABEL) for name in side] for side in (rows, columns))

    left = 0.25 + max(map(text_width, rows))
    longest = max(map(text_width, columns))
    level = longest + 0.1 < min(_WIDEST, (WIDTH - left) / len(columns))
    top, right = (0.35, 0.1) if level else (0.3 + 0.72 * longest, 0.72 * longest)
    pitch = min(_WIDEST, max(_NARROWEST, (WIDTH - left - right) / len(columns)))
    grid = pitch * len(columns), _ROW * len(rows)
    width, height = max(WIDTH, left + grid[0] + right), top + grid[1] + _FOOT
    figure = Figure(figsize=(width, height))
    panel = figure.add_axes((left / width, _FOOT / height, grid[0] / width, grid[1] / height))
    panel.set_axis_off()
    figure.text(left / width, 0.1 / height, _KEY, size=7.5, color=FAINT)
    colours = np.array([[cell[1] for cell in line] for line in cells])
    panel.pcolormesh(colours, edgecolors="white", linewidth=0.8)
    panel.set(xlim=(0, len(columns)), ylim=(len(rows), 0))

    for x, name in enumerate(columns):
        slant = {"ha": "center"} if level else {"rotation": 45, "rotation_mode": "anchor"}
        panel.text(x + 0.5, -0.3, name, slant, size=LABEL_SIZE)
    for y, (name, line) in enumerate(zip(rows, cells, strict=True)):
        panel.text(-0.08 / pitch, y + 0.7, name, ha="right", size=LABEL_SIZE)
        for x, (text, _, colour, weight) in enumerate(line):
            panel.text(x + 0.5, y + 0.68, text, ha="center", size=7.5, color=colour, weight=weight)
    return figure


def _cell(comparison: Comparison, name: str) -> Cell:
    if name not in comparison:
        return "", _ABSENT, INK, "normal"
    result = comparison[name]
    if not result.converged:
        return _SIGNS.get(result.status, "×"), _FAILED, RED, "normal"
    ratio = comparison.relative_to_best(result) or math.inf
    text = f"{ratio:.1f}" if ratio < 9.95 else f"{ratio:.0f}" if ratio < 999.5 else ">1k"
    if comparison.rank(result) == 1:
        return text, colormaps["Blues"](0.85)[:3], "white", "bold"
    depth = 0.55 - 0.5 * min(1, math.log10(ratio) / _PALEST)
    return text, colormaps["Blues"](depth)[:3], INK, "normal"
