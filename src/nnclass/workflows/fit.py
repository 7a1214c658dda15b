"""`nnclass fit`."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nnclass.config.loading import Experiment, Overrides, open_experiment
from nnclass.host import muted_warnings
from nnclass.parallel import Workers
from nnclass.progress import Listener, Progress

if TYPE_CHECKING:
    import pandas as pd

    from nnclass.results.result import Result


def fit(
    config: str | PathLike[str] | Mapping[str, Any],
    *,
    data: "pd.DataFrame | None" = None,
    out: str | PathLike[str] = "results",
    name: str | None = None,
    overrides: Overrides = (),
    jobs: int | None = None,
    plots: bool = True,
    on_progress: Listener | None = None,
) -> "Result":
    """Fit a YAML file, or the same content as a dict, into `out/name`.

    `data` takes the place of `dataset.path`. With a dict or `data` and no `name`, the folder is
    named after the settings and the rows. If the result there differs from this config only in
    `decision`, its model is kept.
    """
    experiment = open_experiment(config, overrides, name, has_frame=data is not None)
    named = name is not None or (data is None and not isinstance(config, Mapping))
    with muted_warnings():
        return _fit(experiment, named, data, Path(out), plots, jobs, Progress.start(on_progress))


def _fit(
    experiment: Experiment,
    named: bool,
    data: "pd.DataFrame | None",
    root: Path,
    plots: bool,
    jobs: int | None,
    progress: Progress,
) -> "Result":
    # Imported late, so that a config's errors come at once.
    from nnclass.data.reading.frames import as_frame
    from nnclass.results.folder import publish
    from nnclass.results.result import Result
    from nnclass.workflows.cache import hash_data_files, hash_settings, plan_run
    from nnclass.workflows.preparation import prepare
    from nnclass.workflows.run import run

    hashes, split_data = hash_data_files(experiment.config), None
    if data is not None:
        split_data = prepare(experiment, as_frame(data))
        hashes["data"] = split_data.dataset.raw.content_hash()
    if not named:
        identity = hashlib.sha256("".join(hash_settings(experiment.config, hashes)).encode())
        experiment = replace(experiment, name=f"{experiment.name}-{identity.hexdigest()[:10]}")
    plan = replace(plan_run(experiment, root, hashes, plots), data=split_data)
    files = run(plan, Workers.local(jobs), progress)
    publish(plan.destination, files)
    return Result(plan.destination, files)
