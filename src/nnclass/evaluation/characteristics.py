"""The rows described by class, as a paper's first table does."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from nnclass.data.columns import BLANK, UNKNOWN
from nnclass.data.date_columns import read_dates
from nnclass.data.encoders.base import MISSING, OTHER, ColumnEncoder
from nnclass.data.encoders.category import CategoryEncoder
from nnclass.data.encoders.date import DateEncoder
from nnclass.data.encoders.number import NumberEncoder
from nnclass.data.sample import Sample
from nnclass.data.weights import Weights, among, mean, quantiles, relative
from nnclass.models.fitted import Records
from nnclass.models.pipeline import Pipeline

_QUARTILES = "median (quartiles)"
type Describer = Callable[[np.ndarray, Weights], str]


def characteristic_records(pipeline: Pipeline, samples: list[Sample]) -> Records:
    """Counts are of rows. Shares and quartiles are weighted, where there are weights."""
    labels = np.concatenate([each.labels for each in samples])
    layout = pipeline.layout
    by_sample = [each.rows.sampling_weights for each in samples]
    given = [own for own in by_sample if own is not None]
    weights = relative(np.concatenate(given)) if given else None
    members = {"all": np.arange(len(labels))} | {
        f"{layout.target}={name}": np.flatnonzero(labels == at)
        for at, name in enumerate(layout.classes)
    }
    sizes = {title: f"{len(rows):,}" for title, rows in members.items()}
    return [{"characteristic": "Rows", "level": "", **sizes}] + [
        {"characteristic": column.name, "level": level}
        | {title: describe(values[rows], among(weights, rows)) for title, rows in members.items()}
        for column in pipeline.encoder.columns
        for level, values, describe in _lines(column, samples)
    ]


def _lines(
    column: ColumnEncoder, samples: list[Sample]
) -> Iterator[tuple[str, np.ndarray, Describer]]:
    values = np.concatenate([_values(column, each) for each in samples])
    blank = np.isnan(values)
    if isinstance(column, CategoryEncoder):
        for place, level in enumerate(column.levels):
            yield level, values == place, _count
        others = values == UNKNOWN
        if (others).any():
            yield OTHER, others, _count
    elif isinstance(column, DateEncoder):
        yield _QUARTILES, values, partial(_quartiles, lambda day: str(np.datetime64(int(day), "D")))
    elif (blank | (values == 0) | (values == 1)).all():
        yield "1", values == 1, _count
    else:
        yield _QUARTILES, values, partial(_quartiles, _plain)
    if blank.any():
        yield MISSING, blank, _count


def _values(column: ColumnEncoder, sample: Sample) -> np.ndarray:
    table = sample.predictors
    rows = sample.positions
    if isinstance(column, NumberEncoder):
        return column.as_written(table, rows)
    if isinstance(column, CategoryEncoder):
        places = table.column(column.name).positions_in(column.levels, rows, column.codes)
        return np.where(places == BLANK, np.nan, places)
    assert isinstance(column, DateEncoder)
    dates = read_dates(table, table.column(column.name), rows, column.layout)
    return (dates - np.datetime64(0, "D")) / np.timedelta64(1, "D")


def _count(hits: np.ndarray, weights: Weights) -> str:
    return f"{hits.sum():,} ({mean(hits, weights):.1%})" if len(hits) else ""


def _quartiles(spell: Callable[[float], str], values: np.ndarray, weights: Weights) -> str:
    known = ~np.isnan(values)
    if not (known).any():
        return ""
    found = quantiles(values[known], [0.5, 0.25, 0.75], among(weights, known))
    return "{} ({} to {})".format(*map(spell, found))


def _plain(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
