"""One command for every measurement in docs/benchmarks.md."""

import compileall
import os
from pathlib import Path

import click

from benchmarks.common import ROOT, TINY_VARIABLE
from benchmarks.parts import PARTS, check_parts, run_part


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option(
    "--tables",
    type=click.Path(path_type=Path),
    multiple=True,
    help="For `suite`: a folder of CSV files with `target` and `split` columns.",
)
@click.option("--learners", help="For `suite`: names, with commas between.")
@click.option("--shapes", help="For `jobs`: ROWSxCOLUMNS, with commas between.")
@click.option("--only", default="", help="For `jobs`: a regular expression for their names.")
@click.option("--tiny", is_flag=True, help="Only check that each part runs, once at a tiny size.")
def main(parts, tables, learners, shapes, only, tiny):
    """Run these parts, or all of them, and print Markdown tables. Keep the machine idle."""
    compileall.compile_dir(ROOT / "src", quiet=1)
    parts = parts or list(PARTS)
    arguments = {"suite": (tables, learners), "jobs": (shapes, only)}
    os.environ[TINY_VARIABLE] = "1" if tiny else "0"
    if tiny:
        check_parts(parts, arguments)
        return
    for part in parts:
        run_part(part, arguments)


if __name__ == "__main__":
    main()
