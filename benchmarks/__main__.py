"""One command for every measurement in docs/benchmarks.md."""

import compileall
from importlib import import_module
from pathlib import Path

import click

from benchmarks.common import ROOT, SUITE

SHAPES = "400x20,8000x20,50000x20,500000x20,400x2000"
PARTS = {
    "engine": "engine.full_batch",
    "minibatch": "engine.minibatch",
    "logistic": "estimator.logistic",
    "predicting": "estimator.predicting",
    "startup": "commands.startup",
    "whole-fit": "commands.whole_fit",
    "whole-study": "commands.study",
    "first-run": "commands.first_run",
    "busy-core": "commands.busy_core",
    "batch": "commands.batch",
    "jobs": "jobs.every_job",
    "folds": "scale.folds",
    "reading": "scale.reading",
    "reports": "scale.reports",
    "validation": "validation.waits",
    "refit-memory": "validation.refit_memory",
    "suite": "accuracy.suite",
    "shapes": "accuracy.shapes",
    "wide": "hard_tables.wide",
    "long": "hard_tables.long",
    "noise": "hard_tables.noise",
    "article": "accuracy.article",
    "verdicts": "simulations.verdicts",
    "schemes": "simulations.schemes",
    "imputation": "imputation.coverage",
    "study": "simulations.study",
    "error-rates": "error_rates.every_number",
    "pure-noise": "pure_noise.mean_aucs",
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option(
    "--tables",
    type=click.Path(path_type=Path),
    default=[SUITE, SUITE.with_name("wider-suite")],
    multiple=True,
    help="For `suite`: a folder of CSV files with `target` and `split` columns.",
)
@click.option("--learners", default="auto,network,trees,lightgbm_bag", help="For `suite`.")
@click.option("--shapes", default=SHAPES, help="For `jobs`: ROWSxCOLUMNS, with commas between.")
@click.option("--only", default="", help="For `jobs`: a regular expression for their names.")
def main(parts, tables, learners, shapes, only):
    """Run these parts, or all of them, and print Markdown tables. Keep the machine idle."""
    compileall.compile_dir(ROOT / "src", quiet=1)
    for part in parts or PARTS:
        print(f"\n## {part}\n", flush=True)
        module, name = PARTS[part].split(".")
        arguments = {"suite": (tables, learners.split(",")), "jobs": (shapes, only)}.get(part, ())
        getattr(import_module(f"benchmarks.{module}"), name)(*arguments)


if __name__ == "__main__":
    main()
