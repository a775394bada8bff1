"""Choose each optimizer's colour, and draw the legend that explains the choice."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from jaxreg.report.canvas import HEIGHT, LABEL_SIZE, LEGEND_WIDTH, WIDTH, short, text_width

# The first seven are safe for the common kinds of colour blindness.
_COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#6a3d9a", "#8c564b", "#a3a300", "#e7298a"),
)
_GREY = "#c3c8d1"
_MARKERS = "osD^vPXph*"  # a second cue, for print in black and white
_LEGEND_LINE = 0.19  # inches

Pen = dict[str, Any]


def series_id(name: str) -> str:
    """Return the mark by which the page finds an optimizer's lines and rows."""
    return name.encode(errors="replace").hex()


class Pens:
    """The styles of one figure. More lines than colours cannot be told apart, so the rest are grey.

    Args:
        ranked: the figure's optimizers, best first.
        everyone: the report's optimizers, best first; the leaders keep one colour throughout.
    """

    def __init__(self, ranked: Sequence[str], everyone: Sequence[str]) -> None:
        self._ranked = list(ranked)
        # A name such as my.py:build is the user's own, which they want to see at any rank.
        chosen = sorted(ranked, key=lambda name: ":" not in name)[: len(_COLOURS)]
        leaders = enumerate(everyone[: len(_COLOURS)])
        self._places = {name: place for place, name in leaders if name in chosen}
        free = sorted(set(range(len(_COLOURS))) - set(self._places.values()))
        self._places.update(zip([n for n in chosen if n not in self._places], free, strict=False))

    def coloured(self, name: str) -> bool:
        """Say whether this optimizer has a colour of its own."""
        return name in self._places

    def line(self, name: str, *, failed: bool = False) -> Pen:
        """Return the style of an optimizer's line, dashed for a failure."""
        pen = {"gid": f"series-{series_id(name)}", "linestyle": (0, (3, 1.5)) if failed else "-"}
        if not self.coloured(name):
            return pen | {"color": _GREY, "linewidth": 0.7, "zorder": 2}
        return pen | {"color": _COLOURS[self._places[name]], "linewidth": 1.4, "zorder": 3}

    def marked(self, name: str, *, failed: bool = False) -> Pen:
        """Return the style of a line with a marker on each point, unless it is grey."""
        pen = self.line(name, failed=failed)
        if self.coloured(name):
            pen |= {"marker": _MARKERS[self._places[name]], "markersize": 3.5}
        return pen

    def legend(
        self, figure: Figure, failures: dict[str, str], extras: Sequence[tuple[str, Pen]] = ()
    ) -> None:
        """List the optimizers in order, with the status of each in `failures`, then `extras`."""
        entries = []
        for name in filter(self.coloured, self._ranked):
            status = f" ({failures[name]})" if name in failures else ""
            label = short(name, LEGEND_WIDTH - 0.47 - text_width(status)) + status
            entries.append((label, self.marked(name, failed=name in failures)))
        if others := [name for name in self._ranked if not self.coloured(name)]:
            failed = sum(name in failures for name in others)
            label = f"{len(others)} more" + (f" ({failed} failed)" if failed else "")
            entries.append((label, {"color": _GREY, "linewidth": 0.7}))
        left = WIDTH - LEGEND_WIDTH + 0.1
        xs = [(left + offset) / WIDTH for offset in (0, 0.12, 0.24)]
        for row, (label, pen) in enumerate([*entries, *extras]):
            y = 1 - (0.34 + row * _LEGEND_LINE) / HEIGHT
            figure.add_artist(Line2D(xs, [y] * 3, markevery=[1], **pen))
            text = figure.text((left + 0.3) / WIDTH, y, label, va="center", size=LABEL_SIZE)
            text.set_gid(pen.get("gid"))
