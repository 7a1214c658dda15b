"""equation.txt: a logistic or additive model in full, so that a risk can be computed by hand."""

from itertools import count
from textwrap import wrap

import numpy as np

from nnclass.data.design import Variable, terms_of
from nnclass.data.encoders.base import equation_name, equation_number
from nnclass.errors import printable
from nnclass.models.additive.model import AdditiveModel, Axis
from nnclass.models.chain import ChainModel
from nnclass.models.fitted import Model, Records
from nnclass.models.logistic.model import LogisticModel
from nnclass.models.logistic.terms import main_columns
from nnclass.models.pipeline import Pipeline
from nnclass.models.recalibrated import RecalibratedModel

_COMMENT_WIDTH = 90
_HEADING = [
    "# Work down the page. A name in square brackets is that column's cell.",
    "# log is the natural logarithm, and ^ a power.",
]
_LOOKUP = [
    "# curve(x, points, values) joins the values at those points by straight lines, and is level",
    "# past both ends. surface(x, points, y, points, values) does so along y in each row of",
    "# values, and then along x between the rows.",
]
_IMPUTED = (
    "# This is for rows with no blanks. `nnclass predict` fills those from the other columns."
)
_NOT_ODDS_RATIOS = [
    "# This equation predicts, and makes use of which cells are blank. That biases its terms",
    "# as odds ratios, so those in coefficients.csv are from another fit, with the blanks imputed.",
]


def equation_text(pipeline: Pipeline, fits: Records) -> str | None:
    """The text of equation.txt. None unless the model is made of logistic or additive ones.

    `fits` are the rows of fit.csv.
    """
    if not _has_equation(pipeline.model):
        return None
    lines = list(_HEADING)
    if pipeline.layout.coding.note:
        lines.append(f"# {pipeline.layout.coding.note}")
    if any("odds_ratios_by" in fit for fit in fits):
        lines += _NOT_ODDS_RATIOS
    for fit in fits:
        if "strength" in fit:
            sentence = ": ".join(filter(None, [fit["part"], f"Estimated by {fit['method']}."]))
            lines += [f"# {line}" for line in wrap(sentence, _COMMENT_WIDTH)]
    if pipeline.encoder.imputer:
        lines.append(_IMPUTED)
    lines.append("")
    numbers = count(1)
    for column in pipeline.encoder.columns:
        for formula in column.formulas():
            is_comment = formula.startswith("#")
            lines.append(formula if is_comment else f"x{next(numbers)} = {formula}")
    risks = _risks(pipeline.model, pipeline.encoder.variables, "", lines)
    classes = zip(pipeline.layout.classes, risks, strict=True)
    lines += ["", *(f"risk of {equation_name(name)} = {risk}" for name, risk in classes)]
    return printable("\n".join([*lines, ""]))


def _has_equation(model: Model) -> bool:
    if isinstance(model, ChainModel):
        return all(map(_has_equation, model.stages))
    if isinstance(model, RecalibratedModel):
        return _has_equation(model.model)
    return isinstance(model, LogisticModel | AdditiveModel)


def _risks(model: Model, variables: list[Variable], tag: str, lines: list[str]) -> list[str]:
    """Return a formula for each class's risk, and add the lines that those use to `lines`.

    `tag` keeps the names in one part of the model apart from those in the others.
    """
    if isinstance(model, ChainModel):
        return _chain_risks(model, variables, tag, lines)
    if isinstance(model, RecalibratedModel):
        first, *rest = _risks(model.model, variables, f"{tag}0_", lines)
        slope = equation_number(model.slope)
        sums = [
            f"{equation_number(intercept)} + {slope} * log(({risk}) / ({first}))"
            for intercept, risk in zip(model.intercepts[1:], rest, strict=True)
        ]
    elif isinstance(model, AdditiveModel):
        sums = _additive_log_odds(model, variables, tag, lines)
    else:
        assert isinstance(model, LogisticModel)
        sums = _log_odds(model, variables, tag, lines)
    odds = ["1"]
    for place, formula in enumerate(sums, 1):
        name = f"logit{tag}{place}"
        lines.append(f"\n{name} = {formula}")
        odds.append(f"exp({name})")
    total = " + ".join(odds)
    risks = [f"{numerator} / ({total})" for numerator in odds]
    if isinstance(model, RecalibratedModel) or not model.floor:
        return risks
    scale = equation_number(1 - model.floor * len(risks))
    return [f"{equation_number(model.floor)} + {scale} * {risk}" for risk in risks]


def _chain_risks(
    model: ChainModel, variables: list[Variable], tag: str, lines: list[str]
) -> list[str]:
    risks = {}
    passed_stages: list[str] = []
    for place, (label, stage) in enumerate(zip(model.order, model.stages, strict=False), 1):
        name = f"stage{tag}{place}"
        _, stage_risk = _risks(stage, variables, f"{tag}{place}_", lines)
        lines.append(f"{name} = {stage_risk}")
        risks[label] = " * ".join([*passed_stages, name])
        passed_stages.append(f"(1 - {name})")
    risks[model.order[-1]] = " * ".join(passed_stages)
    return [risks[label] for label in range(len(model.order))]


def _log_odds(
    model: LogisticModel, variables: list[Variable], tag: str, lines: list[str]
) -> list[str]:
    """Return a sum for each class after the first, and add the lines that those use to `lines`."""
    terms = terms_of(variables)
    symbols = ["1"]
    for number, (term, knots) in enumerate(zip(terms, model.knots, strict=True), 1):
        x = f"x{number}"
        if not model.takes_outliers:
            x = _clipped(x, variables[term.variable], tag, lines)
        symbols.append(x)
        for place, knot in enumerate(knots[:-2], 1):
            symbols.append(f"s{tag}{number}_{place}")
            lines.append(f"{symbols[-1]} = {_spline_basis_term(x, knot, knots)}")
    names = [equation_name(column.name)[1:-1] for column in main_columns(terms, model.knots)]
    symbols += [f"{symbols[left]} * {symbols[right]}" for left, right in model.products]
    names += [f"{names[left]}:{names[right]}" for left, right in model.products]
    sums = []
    for intercept, *slopes in model.coefficients.T:
        text = equation_number(intercept)
        for slope, symbol, name in zip(slopes, symbols[1:], names[1:], strict=True):
            text += _addend(slope, symbol, name)
        sums.append(text)
    return sums


def _clipped(x: str, variable: Variable, tag: str, lines: list[str]) -> str:
    """Return the symbol of an input with its outliers clipped, and add the line that defines it."""
    fence = variable.fence
    if fence is None:
        return x
    low = equation_number(fence.centre - fence.reach)
    high = equation_number(fence.centre + fence.reach)
    least = equation_number(fence.centre - fence.limit)
    most = equation_number(fence.centre + fence.limit)
    symbol = f"w{tag}{x[1:]}"
    lines.append(f"{symbol} = {low} if {x} < {least}, else {high} if {x} > {most}, else {x}")
    return symbol


def _addend(factor: float, symbol: str, name: str) -> str:
    """One more line of a sum, or nothing if the factor is 0."""
    if not factor:
        return ""
    return f"\n    {'-' if factor < 0 else '+'} {equation_number(abs(factor))} * {symbol}  # {name}"


def _additive_log_odds(
    model: AdditiveModel, variables: list[Variable], tag: str, lines: list[str]
) -> list[str]:
    """The same for an additive model."""
    if _LOOKUP[0] not in lines:
        lines += _LOOKUP
    symbols = _variable_symbols(variables, tag, lines)
    names = [equation_name(variable.name)[1:-1] for variable in variables]

    def lookup_arguments(axis: Axis) -> str:
        return f"{symbols[axis.variable]}, {_listing(axis.knots)}"

    sums = []
    for output, intercept in enumerate(model.intercepts):
        text = equation_number(intercept)
        for slope, symbol, name in zip(model.slopes[output], symbols, names, strict=True):
            text += _addend(slope, symbol, name)
        for shape in model.shapes:
            function = "curve" if len(shape.axes) == 1 else "surface"
            name = ":".join(names[axis.variable] for axis in shape.axes)
            arguments = [*map(lookup_arguments, shape.axes), _listing(shape.values[output])]
            text += f"\n    + {function}(  # {name}\n        " + ",\n        ".join(arguments) + ")"
        sums.append(text)
    return sums


def _variable_symbols(variables: list[Variable], tag: str, lines: list[str]) -> list[str]:
    """Return a symbol for each variable, and add their lines. A category's numbers its levels."""
    numbers = count(1)
    symbols = []
    for place, variable in enumerate(variables, 1):
        if variable.levels is None:
            symbols.append(_clipped(f"x{next(numbers)}", variable, tag, lines))
            continue
        codes = [f"{code} * x{next(numbers)}" for code in range(1, len(variable.levels))]
        symbols.append(f"level{tag}{place}")
        lines.append(f"{symbols[-1]} = {' + '.join(codes) or 0}")
    return symbols


def _listing(values: np.ndarray) -> str:
    """A vector in round brackets, or a matrix with a line for each row."""
    if values.ndim == 1:
        return f"({', '.join(map(equation_number, values))})"
    return "(" + ",\n         ".join(map(_listing, values)) + ")"


def _spline_basis_term(x: str, knot: float, knots: list[float]) -> str:
    """The formula of the restricted cubic spline's basis term that starts at `knot`."""

    def cube(start: float) -> str:
        sign = "+" if start < 0 else "-"
        return f"max({x} {sign} {equation_number(abs(start))}, 0)^3"

    first = knots[0]
    penultimate = knots[-2]
    last = knots[-1]
    penultimate_factor = equation_number((last - knot) / (last - penultimate))
    last_factor = equation_number((penultimate - knot) / (last - penultimate))
    cubes = (
        f"{cube(knot)} - {penultimate_factor} * {cube(penultimate)} + {last_factor} * {cube(last)}"
    )
    return f"({cubes}) / {equation_number((last - first) ** 2)}"
