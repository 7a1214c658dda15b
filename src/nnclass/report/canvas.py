"""How figures are listed, laid out and rendered, and the look that they all share.

Sizes are in inches, so that text prints at its point size.
"""

import io
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from PIL import Image, PngImagePlugin

from nnclass.errors import printable
from nnclass.host import muted_log, muted_warnings
from nnclass.store.format import figure_file

DPI = 200
SLANT: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
INK = "#222222"
GUIDE: dict[str, Any] = {"color": "#8a8a8a", "linewidth": 0.8, "linestyle": "--"}
# Okabe and Ito's palette, then Tol's: both are safe for colour-blind readers.
_COLOURS = [
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#332288",
    "#999933",
    "#882255",
    "#000000",
]
# So that figures also read in greyscale.
_DASHES = ["-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (8, 2)), (0, (2, 3)), "-."]
_MARKERS = "o^sDvP<X>*"
_NO_DATES: dict[str, Any] = {
    "svg": {"Creator": "nnclass", "Date": None},
    "pdf": {"Creator": "nnclass", "CreationDate": None},
}
_WIDE_FONTS = [
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Microsoft YaHei",
    "Hiragino Sans",
    "Arial Unicode MS",
    "WenQuanYi Zen Hei",
    "Droid Sans Fallback",
]
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,  # A fixed place saves measuring every tick label to find one.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#555555",
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "svg.fonttype": "none",  # Text stays text, here and in PDF.
    "pdf.fonttype": 42,
    "svg.hashsalt": "nnclass",
    "text.parse_math": False,  # A label such as $5-$9 is text.
}
_styling = Lock()  # matplotlib has one set of settings for all threads.


@dataclass(frozen=True)
class FigureEntry[Subject]:
    """One figure of a run or a comparison. Drawing and the pages both follow a list of these."""

    name: str
    caption: str
    applies: Callable[[Subject], object]  # Its result is true if the subject has this figure.
    draw: Callable[[Subject], Figure]

    @property
    def file(self) -> str:
        return figure_file(self.name)


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def line_style(index: int) -> dict[str, Any]:
    return {"color": colour(index), "linestyle": _DASHES[index % len(_DASHES)]}


def short(text: object, width: int = 28) -> str:
    """Printable text of at most `width` characters, with its middle left out if need be."""
    text = printable(str(text))
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def room_for(labels: Sequence[str]) -> float:
    """The width in inches that the longest of these labels needs."""
    return 0.075 * max(map(len, labels))


def render[Subject](
    entries: Sequence[FigureEntry[Subject]], subject: Subject, formats: Sequence[str]
) -> dict[str, bytes]:
    """The files of the figures that apply, by name: in `formats`, and always as PNG for pages."""
    wanted = [entry for entry in entries if entry.applies(subject)]
    pending_pngs = {}
    vector_files = {}
    # One figure is compressed on a thread while the next is drawn.
    with _house_style(), ThreadPoolExecutor(1) as compressor:
        for entry in wanted:
            canvas = FigureCanvasAgg(entry.draw(subject))
            canvas.draw()
            pending_pngs[entry.name] = compressor.submit(_as_png, np.array(canvas.buffer_rgba()))
            for kind in _NO_DATES.keys() & formats:
                sink = io.BytesIO()
                canvas.figure.savefig(sink, format=kind, metadata=_NO_DATES[kind])
                vector_files[f"{entry.name}.{kind}"] = sink.getvalue()
        pngs = {f"{name}.png": png.result() for name, png in pending_pngs.items()}
    return dict(sorted(vector_files.items())) | pngs


def _as_png(pixels: np.ndarray) -> bytes:
    metadata = PngImagePlugin.PngInfo()
    sink = io.BytesIO()
    metadata.add_text("Software", "nnclass")
    picture = Image.fromarray(pixels).convert("RGB")
    picture.save(sink, "png", compress_level=3, dpi=(DPI, DPI), pnginfo=metadata)
    return sink.getvalue()


@contextmanager
def _house_style() -> Iterator[None]:
    installed = {font.name for font in fontManager.ttflist}
    fonts = ["DejaVu Sans", *(name for name in _WIDE_FONTS if name in installed)]
    # Every setting but the backend, which rc_context would not put back and no figure here uses.
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    style = defaults | _STYLE | {"font.family": fonts}
    font_log = muted_log("matplotlib.font_manager")  # It tells of each fallback font's weights.
    with _styling, muted_warnings(), font_log, matplotlib.rc_context(style):
        yield


def panels(
    count: int,
    size: tuple[float, float],
    *,
    columns: int = 3,
    left: float = 0.7,
    bottom: float = 0.55,
    gap: tuple[float, float] | None = None,
    right: float = 0.25,
    legend: Sequence[tuple[str, dict[str, Any]]] = (),
    **options: Any,
) -> tuple[Figure, list[Any]]:
    """A figure with a grid of `count` axes, each of `size`, above an optional legend.

    The margins are fixed, which spares a layout pass. `options` go to each of the axes.
    """
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    width, height = size
    across, down = gap or (left, bottom + 0.35)
    total_width = left + columns * width + (columns - 1) * across + right
    per_line = 1
    if legend:
        entry_width = 0.6 + room_for([label for label, _ in legend])
        per_line = max(1, int(total_width / entry_width))
        bottom += 0.2 * math.ceil(len(legend) / per_line) + 0.1
    total_height = bottom + rows * height + (rows - 1) * down + 0.4
    figure = Figure((total_width, total_height), dpi=DPI)
    axes = []
    for index in range(count):
        row, column = divmod(index, columns)
        x = left + column * (width + across)
        y = bottom + (rows - 1 - row) * (height + down)
        box = (x / total_width, y / total_height, width / total_width, height / total_height)
        axes.append(figure.add_axes(box, **options))
    if legend:
        handles = [Line2D([], [], **style) for _, style in legend]
        key = figure.legend(handles, ["."] * len(legend), loc="lower center", ncols=per_line)
        for text, (label, _) in zip(key.get_texts(), legend, strict=True):
            text.set_text(label)  # Afterwards, or a label that starts with _ would be dropped.
    return figure, axes


def class_legend(classes: list[str]) -> list[tuple[str, dict[str, Any]]]:
    """The `legend` for `panels` that explains the dots of `scatter_by_class`."""
    return [(short(name), _dots(label) | {"markersize": 5}) for label, name in enumerate(classes)]


def _dots(label: int) -> dict[str, Any]:
    return {"marker": _MARKERS[label % len(_MARKERS)], "linestyle": "", "color": colour(label)}


def scatter_by_class(
    axes: Any, labels: np.ndarray, *coordinates: np.ndarray, most: int = 3000
) -> int:
    """Draw a dot for each row, and return how many were drawn.

    Rare classes go on top. Past `most` rows in all, the common classes are thinned.
    """
    counts = np.bincount(labels)
    most_per_class = most if len(labels) <= 2 * most else 2 * most // np.count_nonzero(counts)
    drawn = int(np.minimum(counts, most_per_class).sum())
    is_sparse = drawn < 600
    size = 4.4 if is_sparse else 2.7
    alpha = 0.75 if is_sparse else 0.55
    for label in np.argsort(-counts, kind="stable"):
        rows = np.flatnonzero(labels == label)
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), most_per_class)).astype(int)]
        points = (values[rows] for values in coordinates)
        axes.plot(*points, **_dots(int(label)), markersize=size, markeredgewidth=0, alpha=alpha)
    return drawn


def plain_log_ticks(axis: Any, low: float, high: float) -> None:
    """Label a log axis with plain numbers, since matplotlib's labels need mathematical text."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 60 * low else (1,), numticks=7))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def interval_rows(axes: Any, names: Sequence[str], ends: np.ndarray, shade: str) -> None:
    """Draw a dot and a bar for each name, from the top down. `ends` has value, low and high."""
    values, low, high = ends.T
    places = np.arange(len(names))
    axes.hlines(places, low, high, color=shade, linewidth=1.3)
    axes.plot(values, places, "o", color=shade, markersize=4)
    axes.set_yticks(places, names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
