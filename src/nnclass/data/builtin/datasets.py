"""The built-in datasets as tables, each with its target and predictors."""

from nnclass.config.datasets import CirrhosisSpec, SimulatedSpec
from nnclass.data.builtin import cirrhosis, simulated
from nnclass.data.encoders.base import Roles
from nnclass.data.io.stream import Reading
from nnclass.data.io.tables import Source, read_table
from nnclass.data.layout import Layout
from nnclass.data.table import Table, match_name
from nnclass.errors import NNClassError, quoted, suggestion


def open_simulated(spec: SimulatedSpec) -> tuple[Table, Layout, Roles]:
    raw = simulated.simulate(spec)
    layout = Layout(simulated.TARGET, [str(label) for label in range(spec.classes)])
    return raw, layout, Roles([name for name in raw.columns if name != layout.target])


def open_cirrhosis(
    spec: CirrhosisSpec, source: Source | None, side_columns: list[str]
) -> tuple[Table, Layout, Roles]:
    if spec.path and not spec.path.exists():
        raise NNClassError("there is no such file.", cirrhosis.WHERE_TO_GET, spec.path)
    source = cirrhosis.BUNDLED if source is None else source
    verbatim = ["id", cirrhosis.TARGET, *side_columns]
    used = list(cirrhosis.SOURCE_OF.values())
    raw = read_table(source, Reading(expected=[cirrhosis.TARGET], verbatim=verbatim, only=used))
    known = [*cirrhosis.SOURCE_OF, *cirrhosis.SOURCE_OF.values()]
    dropped = set()
    for name in spec.drop:
        found = match_name(name, known)
        if not (found):
            problem = f"`drop` names {quoted(name)}, which is not a cirrhosis predictor."
            raise NNClassError(problem, suggestion(name, cirrhosis.SOURCE_OF))
        dropped.add(found[0])
    predictors = [
        name for name, column in cirrhosis.SOURCE_OF.items() if not {name, column} & dropped
    ]
    layout = Layout(
        cirrhosis.TARGET,
        list(cirrhosis.CLASSES.values()),
        id="id" if raw.has("id") else None,
        labels=list(cirrhosis.CLASSES),
        coding="cirrhosis",
    )
    return raw, layout, Roles(predictors, transforms=dict.fromkeys(cirrhosis.LOGGED, "log10"))
