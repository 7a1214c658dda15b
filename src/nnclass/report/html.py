"""One self-contained offline page, from text, tables and pictures."""

import base64
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from os.path import relpath
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, Template

from nnclass.comparison.entries import Comparison
from nnclass.report import comparison_tables
from nnclass.report.text import TextTable
from nnclass.store.batch_record import SummaryRow
from nnclass.store.format import COMPARISON, INDEX, REPORT
from nnclass.version import __version__

SIGNATURE = b'content="nnclass"'


@dataclass(frozen=True)
class Picture:
    png: bytes
    caption: str

    @property
    def address(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()

    @property
    def width(self) -> int:
        return int(int.from_bytes(self.png[16:20]) * 0.55)


@dataclass(frozen=True)
class Listing:
    title: str
    code: str


@dataclass(frozen=True)
class Folded:
    title: str
    paragraphs: list[str]


type Block = str | TextTable | Picture | Listing | Folded
UP_TO_INDEX = "All runs"
UP_TO_VARIANTS = "All variants"


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, trim_blocks=True)
    return environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))


def page(
    title: str,
    answer: str,
    sections: Mapping[str, Sequence[Block]],
    links: Mapping[str, str] | None = None,
    above: Mapping[str, str] | None = None,
) -> bytes:
    """`links` are for tables' first cells, and `above` to the pages that list this one."""
    parts = {"title": title, "answer": answer, "sections": sections, "links": links or {}}
    return _template().render(**parts, above=above or {}, version=__version__).encode()


def pages_above(place: Path, is_variant: bool, in_batch: bool) -> dict[str, str]:
    """Links from a page in the folder `place`."""
    index = "../" * (1 + is_variant) + INDEX
    has_index = in_batch or (place.parents[int(is_variant)] / INDEX).exists()
    return ({UP_TO_INDEX: index} if has_index else {}) | (
        {UP_TO_VARIANTS: f"../{COMPARISON}"} if is_variant else {}
    )


def comparison_page(
    comparison: Comparison, place: Path, pictures: list[Picture], above: Mapping[str, str] | None
) -> bytes:
    """`above` is given for a varied config's own page. `place` is the page's folder."""
    verdicts = Counter(entry.verdict for entry in comparison.entries if entry.verdict)
    told = [f"{entry.name}: {entry.verdict}." for entry in comparison.entries if entry.verdict]
    told = (
        told
        if len(told) <= 6
        else [f"{verdict}: {count} runs." for verdict, count in verdicts.items()]
    )
    answer, *details = comparison.answer or [
        " ".join(["Against the baseline,", *told]) if told else "No run has a verdict."
    ]
    others = comparison_tables.other_scores(comparison)
    grid = comparison_tables.variant_grid(comparison)
    links = {
        entry.name: "./" + quote(Path(relpath(entry.result.folder / REPORT, place)).as_posix())
        for entry in comparison.entries
        if entry.result and entry.result.has(REPORT)
    }
    sections: dict[str, Sequence[Block]] = {
        "": [
            *details,
            comparison_tables.comparison(comparison),
            *comparison_tables.reasons(comparison),
            *comparison.failures,
        ],
        "Warnings": comparison_tables.comparison_warnings(comparison),
        "Grid": [grid] if grid else [],
        "Decision rules": comparison_tables.decision_changes(comparison),
        "Other scores": [others] if others.rows else [],
        "What differs": comparison_tables.config_changes(comparison),
        "Figures": pictures,
    }
    return page("Comparison" if above is None else place.name, answer, sections, links, above)


def batch_page(records: list[SummaryRow], root: Path) -> bytes:
    failures = [f"{record['name']}: {record['error']}" for record in records if record["error"]]
    answer = f"{len(records) - len(failures)} of {len(records)} runs have a current result."
    links = {
        record["name"]: f"./{quote(record['name'])}/{REPORT}"
        for record in records
        if not record["error"] and (root / record["name"] / REPORT).exists()
    }
    varied = dict.fromkeys(row["name"].partition("/")[0] for row in records if "/" in row["name"])
    links |= {name: f"./{quote(name)}/{COMPARISON}" for name in varied}
    note = "Cross-entropies are on held-out rows. The compare command says whether two runs differ."
    warned = sum(bool(record["warnings"]) for record in records)
    if warned:
        answer += f" Read the warnings on {warned} of them before you trust the scores."
    sections: dict[str, Sequence[Block]] = {
        "": [comparison_tables.batch(records), note],
        "Varied configs": [TextTable("", ["Comparison"], [[name] for name in varied])]
        if varied
        else [],
        "Failures": failures,
        "Warnings": comparison_tables.batch_warnings(records),
    }
    return page("Batch", answer, sections, links)
