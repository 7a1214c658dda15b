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
    """None unless the model is made of logistic regressions alone."""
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
            f"{equation_number(shift)} + {equation_number(model.slope)} * log(({risk}) / ({first}))"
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
            low, high = (equation_number(fence.centre + side * fence.reach) for side in (-1, 1))
            least, most = (equation_number(fence.centre + side * fence.limit) for side in (-1, 1))
            drawn_in = f"{low} if {x} < {least}, else {high} if {x} > {most}, else {x}"
            lines.append(f"{(x := f'w{tag}{number}')} = {drawn_in}")
        symbols.append(x)
        for place, knot in enumerate(knots[:-2], 1):
            symbols.append(f"s{tag}{number}_{place}")
            lines.append(f"{symbols[-1]} = {_bend(x, knot, knots)}")
    names = [equation_name(column.name)[1:-1] for column in main_columns(terms, model.knots)]
    symbols += [f"{symbols[left]} * {symbols[right]}" for left, right in model.products]
    names += [f"{names[left]}:{names[right]}" for left, right in model.products]
    return [
        equation_number(own[0])
        + "".join(
            f"\n    {'-' if value < 0 else '+'} {equation_number(abs(value))} * {symbol}  # {name}"
            for value, symbol, name in zip(own[1:], symbols[1:], names[1:], strict=True)
            if value
        )
        for own in model.coefficients.T
    ]


def _bend(x: str, knot: float, knots: list[float]) -> str:
    def cube(at: float) -> str:
        return f"max({x} {'+' if at < 0 else '-'} {equation_number(abs(at))}, 0)^3"

    first, before, last = knots[0], *knots[-2:]
    one, other = (equation_number((end - knot) / (last - before)) for end in (last, before))
    cubes = f"{cube(knot)} - {one} * {cube(before)} + {other} * {cube(last)}"
    return f"({cubes}) / {equation_number((last - first) ** 2)}"
