"""Terms that others determine wherever they are observed, which imputation's draws would hide."""

import numpy as np

from nnclass.data.design import Design
from nnclass.models.logistic.basis import Basis
from nnclass.models.logistic.model import model_matrix
from nnclass.models.logistic.terms import Terms
from nnclass.parallel import ALONE

_MOST_ROWS = 5000
_NEGLIGIBLE = 1e-4  # Of a standardised term.


def aliased_where_observed(terms: Terms, design: Design) -> list[int]:
    """The places of such terms, of which the later one is given, as a height in inches after cm."""
    observed = np.array([design.observed(at) for at in range(len(design.variables))])
    complete = np.flatnonzero(observed.all(axis=0))[:_MOST_ROWS]
    if len(complete) < 2 * len(terms.columns):
        return []
    matrix = model_matrix(design.take(complete), terms.knots, terms.products)
    varying = Basis.standardised(matrix, None, ALONE)
    is_clear = np.isin(varying.kept, varying.independent(False, ALONE).kept)
    if is_clear.all():
        return []

    # The complete rows may only lack a level, so each tie is checked on all the rows that show it.
    clear = varying.matrix[:, is_clear]
    suspects = varying.matrix[:, ~is_clear]
    slopes = np.linalg.lstsq(clear, suspects)[0]
    whole = model_matrix(design, terms.knots, terms.products)
    aliased = []
    for term, own_slopes in zip(varying.kept[~is_clear].tolist(), slopes.T, strict=True):
        partners = [0, *varying.kept[is_clear][np.abs(own_slopes) > _NEGLIGIBLE]]
        variables = [at for each in (term, *partners) for at in terms.columns[each].variables]
        rows = whole[observed[variables].all(axis=0)]
        rest = (
            rows[:, term] - rows[:, partners] @ np.linalg.lstsq(rows[:, partners], rows[:, term])[0]
        )
        if rest.std() <= _NEGLIGIBLE * rows[:, term].std():
            aliased.append(term)
    return aliased
