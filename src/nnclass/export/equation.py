"""equation.txt: a logistic model in full, so that a risk can be computed by hand."""

import json
from collections.abc import Iterator

from nnclass.data.design import Variable, terms_of
from nnclass.data.encoders.base import MISSING, OTHER, ColumnEncoder
from nnclass.data.encoders.category import CategoryEncoder
from nnclass.data.encoders.number import NumberEncoder
from nnclass.data.notation import TRUTH
from nnclass.errors import printable
from nnclass.models.chain import ChainModel
from nnclass.models.fitted import Model
from nnclass.models.logistic.model import LogisticModel
from nnclass.models.logistic.terms import main_columns
from nnclass.models.pipeline import Pipeline
from nnclass.models.recalibrated import RecalibratedModel
from nnclass.notices import Kind

_HEADING = [
    "# Work down the page. A name in square brackets is that column's cell.",
    "# log is the natural logarithm, and ^ a power.",
]
_CODED = "# The columns are in the cirrhosis coding, which the manual's Methods page gives."
_IMPUTED = (
    "# This is for rows with no blanks. `nnclass predict` fills those from the other columns."
)
_NOT_ODDS_RATIOS = [
    "# This equation predicts, and makes use of which cells are blank. That biases its terms",
    "# as odds ratios, so those in coefficients.csv are from another fit, with the blanks imputed.",
]
_DATE = "# A year has its fraction, as in 2020.5 for the start of July."


def equation_text(pipeline: Pipeline, has_other_odds_ratios: bool = False) -> str | None:
    """None unless the model is made of logistic regressions alone."""
    if not _is_logistic(pipeline.model):
        return None
    lines = _HEADING + [_CODED] * bool(pipeline.layout.coding)
    if has_other_odds_ratios:
        lines += _NOT_ODDS_RATIOS
    lines += [_IMPUTED] * bool(pipeline.encoder.imputer) + [""]
    inputs = (line for column in pipeline.encoder.columns for line in _inputs(column))
    number = 0
    for formula in inputs:
        number += not formula.startswith("#")
        lines.append(formula if formula.startswith("#") else f"x{number} = {formula}")
    risks = _risks(pipeline.model, pipeline.encoder.variables, "", lines)
    classes = zip(pipeline.layout.classes, risks, strict=True)
    lines += ["", *(f"risk of {_text(name)} = {risk}" for name, risk in classes)]
    return printable("\n".join([*lines, ""]))


def _is_logistic(model: Model) -> bool:
    if isinstance(model, ChainModel):
        return all(map(_is_logistic, model.stages))
    if isinstance(model, RecalibratedModel):
        return _is_logistic(model.model)
    return isinstance(model, LogisticModel)


def _text(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def _number(value: float) -> str:
    return f"{value:.13g}"


def _inputs(column: ColumnEncoder) -> Iterator[str]:
    """A formula for each of the column's terms, and any comments."""
    cell = f"[{_text(column.name)[1:-1]}]"
    if isinstance(column, NumberEncoder):
        yield from _number_inputs(column, cell)
    elif isinstance(column, CategoryEncoder):
        blank, unseen = map(column.stand_in, (Kind.NEW_BLANK, Kind.NEW_LEVEL))
        levels = column.variables[0].levels or []
        note = "" if column.missing_rows or column.is_imputed else f" a blank is {blank};"
        yield f"# In {cell}, the reference is {_text(levels[0])};{note} a new value is {unseen}."
        for place, level in enumerate(levels[1:], 1):
            state = _text(level)
            if place >= len(column.levels):
                state = {OTHER: "a value not named here", MISSING: "blank"}[level]
            yield f"1 if {cell} is {state}, else 0"
    else:
        yield f"{_DATE} A blank in {cell} counts as {column.stand_in(Kind.NEW_BLANK)}."
        for variable in column.variables:
            part = f"the {variable.name.rpartition(':')[2]} of {cell}"
            if variable.name == f"{column.name}={MISSING}":
                yield f"1 if {cell} is blank, else 0"
            elif variable.levels:
                yield from (f"1 if {part} is {_text(each)}, else 0" for each in variable.levels[1:])
            else:
                yield part


def _number_inputs(column: NumberEncoder, cell: str) -> Iterator[str]:
    if column.mark:
        yield f"# {cell} is {column.describe()}" + (": true is 1." if column.mark == TRUTH else ".")
    codes = [_number(code) for code in column.sentinels]
    if not column.is_tick:
        value = f"{column.transform}({cell})" if column.transform else cell
        fill = f"{_number(column.median)} if {cell} is {' or '.join(['blank', *codes])}, else "
        yield value if column.is_imputed else fill + value
    if not column.is_imputed:
        yield from (f"1 if {cell} is {x}, else 0" for x in ["blank"] * column.indicator + codes)


def _risks(model: Model, variables: list[Variable], tag: str, lines: list[str]) -> list[str]:
    """A formula for each class. The lines that they rest on are added."""
    if isinstance(model, ChainModel):
        risks = {}
        passed = list[str]()
        for place, (label, stage) in enumerate(zip(model.order, model.stages, strict=False), 1):
            name = f"stage{tag}{place}"
            lines.append(f"{name} = {_risks(stage, variables, f'{tag}{place}_', lines)[1]}")
            risks[label] = " * ".join([*passed, name])
            passed = [*passed, f"(1 - {name})"]
        return [risks.get(label, " * ".join(passed)) for label in range(len(model.order))]
    if isinstance(model, RecalibratedModel):
        first, *rest = _risks(model.model, variables, f"{tag}0_", lines)
        sums = [
            f"{_number(shift)} + {_number(model.slope)} * log(({risk}) / ({first}))"
            for shift, risk in zip(model.intercepts[1:], rest, strict=True)
        ]
    else:
        assert isinstance(model, LogisticModel)
        sums = _log_odds(model, variables, tag, lines)
    names = [f"logit{tag}{place}" for place in range(1, len(sums) + 1)]
    lines += [f"\n{name} = {own}" for name, own in zip(names, sums, strict=True)]
    total = " + ".join(["1", *(f"exp({name})" for name in names)])
    return [f"{top} / ({total})" for top in ("1", *(f"exp({name})" for name in names))]


def _log_odds(
    model: LogisticModel, variables: list[Variable], tag: str, lines: list[str]
) -> list[str]:
    terms = terms_of(variables)
    symbols = ["1"]
    for number, (term, knots) in enumerate(zip(terms, model.knots, strict=True), 1):
        x = f"x{number}"
        fence = variables[term.variable].fence
        if fence and not model.takes_wild_cells:
            low, high = (_number(fence.centre + side * fence.reach) for side in (-1, 1))
            least, most = (_number(fence.centre + side * fence.limit) for side in (-1, 1))
            drawn_in = f"{low} if {x} < {least}, else {high} if {x} > {most}, else {x}"
            lines.append(f"{(x := f'w{tag}{number}')} = {drawn_in}")
        symbols.append(x)
        for place, knot in enumerate(knots[:-2], 1):
            symbols.append(f"s{tag}{number}_{place}")
            lines.append(f"{symbols[-1]} = {_bend(x, knot, knots)}")
    names = [_text(column.name)[1:-1] for column in main_columns(terms, model.knots)]
    symbols += [f"{symbols[left]} * {symbols[right]}" for left, right in model.products]
    names += [f"{names[left]}:{names[right]}" for left, right in model.products]
    return [
        _number(own[0])
        + "".join(
            f"\n    {'-' if value < 0 else '+'} {_number(abs(value))} * {symbol}  # {name}"
            for value, symbol, name in zip(own[1:], symbols[1:], names[1:], strict=True)
            if value
        )
        for own in model.coefficients.T
    ]


def _bend(x: str, knot: float, knots: list[float]) -> str:
    def cube(at: float) -> str:
        return f"max({x} {'+' if at < 0 else '-'} {_number(abs(at))}, 0)^3"

    first, before, last = knots[0], *knots[-2:]
    one, other = (_number((end - knot) / (last - before)) for end in (last, before))
    cubes = f"{cube(knot)} - {one} * {cube(before)} + {other} * {cube(last)}"
    return f"({cubes}) / {_number((last - first) ** 2)}"
