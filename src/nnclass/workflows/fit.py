"""`nnclass fit`."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nnclass.config.loading import Overrides, open_experiment
from nnclass.parallel import Workers
from nnclass.progress import Listener, Progress

if TYPE_CHECKING:
    from nnclass.results.result import Result


def fit(
    config: str | PathLike[str] | Mapping[str, Any],
    *,
    out: str | PathLike[str] = "results",
    name: str | None = None,
    overrides: Overrides = (),
    jobs: int | None = None,
    plots: bool = True,
    on_progress: Listener | None = None,
) -> "Result":
    """Fit a YAML file, or the same content as a dict, into `out/name`.

    If the result there differs from this config only in `decision`, its model is kept.
    """
    experiment = open_experiment(config, overrides, name)
    # Imported late, so that a config's errors come at once.
    from nnclass.results.folder import publish
    from nnclass.results.result import Result
    from nnclass.workflows.experiment import run_order
    from nnclass.workflows.orders import place_order

    order = place_order(experiment, Path(out), plots)
    publish(order.destination, run_order(order, Workers.local(jobs), Progress.start(on_progress)))
    return Result(order.destination)
