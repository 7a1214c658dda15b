"""A figure is one entry in a list, which drawing and the pages both follow."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from nnclass.report.canvas import render
from nnclass.report.html import Picture
from nnclass.store.format import figure_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class FigureEntry[Subject]:
    name: str
    caption: str
    applies: Callable[[Subject], object]
    draw: Callable[[Subject], Figure]

    @property
    def file(self) -> str:
        return figure_file(self.name)


def draw[Subject](
    entries: Sequence[FigureEntry[Subject]], subject: Subject, formats: Sequence[str] = ()
) -> dict[str, bytes]:
    wanted = [entry for entry in entries if entry.applies(subject)]
    return render({entry.name: partial(entry.draw, subject) for entry in wanted}, formats)


def pictures[Subject](
    entries: Sequence[FigureEntry[Subject]], files: Mapping[str, bytes]
) -> list[Picture]:
    return [Picture(files[entry.file], entry.caption) for entry in entries if entry.file in files]
