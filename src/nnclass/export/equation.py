"""equation.txt: a logistic model in full, so that a risk can be computed by hand."""

from itertools import count

from nnclass.data.design import Variable, terms_of
from nnclass.data.encoders.base import equation_name, equation_number
from nnclass.errors import printable
from nnclass.models.chain import ChainModel
from nnclass.models.fitted import Model
from nnclass.models.logistic.model import LogisticModel
from nnclass.models.logistic.terms import main_columns
from nnclass.models.pipeline import Pipeline
from nnclass.models.recalibrated import RecalibratedModel

_HEADING = [
    "# Work down the page. A name in square brackets is that column's cell.",
    "# log is the natural logarithm, and ^ a power.",
]
_IMPUTED = (
    "# This is for rows with no blanks. `nnclass predict` fills those from the other columns."
)
_NOT_ODDS_RATIOS = [
    "# This equation predicts, and makes use of which cells are blank. That biases its terms",
    "# as odds ratios, so those in coefficients.csv are from another fit, with the blanks imputed.",
]


def equation_text(pipeline: Pipeline, has_other_odds_ratios: bool = False) -> str | None:
    """The text of equation.txt, or None unless the model is made of logistic regressions alone."""
    if not _is_logistic(pipeline.model):
        return None
    lines = list(_HEADING)
    if pipeline.layout.coding.note:
        lines.append(f"# {pipeline.layout.coding.note}")
    if has_other_odds_ratios:
        lines += _NOT_ODDS_RATIOS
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


def _is_logistic(model: Model) -> bool:
    if isinstance(model, ChainModel):
        return all(map(_is_logistic, model.stages))
    if isinstance(model, RecalibratedModel):
        return _is_logistic(model.model)
    return isinstance(model, LogisticModel)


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
    else:
        assert isinstance(model, LogisticModel)
        sums = _log_odds(model, variables, tag, lines)
    odds = ["1"]
    for place, formula in enumerate(sums, 1):
        name = f"logit{tag}{place}"
        lines.append(f"\n{name} = {formula}")
        odds.append(f"exp({name})")
    total = " + ".join(odds)
    return [f"{numerator} / ({total})" for numerator in odds]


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
        fence = variables[term.variable].fence
        if fence and not model.takes_outliers:
            low = equation_number(fence.centre - fence.reach)
            high = equation_number(fence.centre + fence.reach)
            least = equation_number(fence.centre - fence.limit)
            most = equation_number(fence.centre + fence.limit)
            clipped = f"{low} if {x} < {least}, else {high} if {x} > {most}, else {x}"
            x = f"w{tag}{number}"
            lines.append(f"{x} = {clipped}")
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
            if slope:
                sign = "-" if slope < 0 else "+"
                text += f"\n    {sign} {equation_number(abs(slope))} * {symbol}  # {name}"
        sums.append(text)
    return sums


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
