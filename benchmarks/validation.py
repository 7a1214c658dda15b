"""Stating and validating a logistic regression, each job beside an R script that does it."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import nnclass
from benchmarks.common import (
    NNCLASS,
    afresh,
    command,
    header,
    is_tiny,
    made_up_table,
    row,
    seconds_and_peak,
    side_by_side,
    sized,
    skips,
    write_config,
)

LOGISTIC = {"kind": "logistic"}
_READ = """
suppressMessages(library(rms))
read <- function(path) {
  d <- read.csv(path, stringsAsFactors = TRUE)
  transform(d, target = as.integer(target == "b"))
}
d <- read("table.csv")
"""
_R_SCRIPTS = {
    "evaluate": 'val.prob(plogis(predict(readRDS("fit.rds"), d)), d$target, pl = FALSE)',
    "leave_out": """
found <- sapply(levels(d$site), function(at) {
  held <- d[d$site == at, ]
  logit <- predict(lrm(target ~ ., subset(d, site != at, -site)), held)
  line <- lrm(held$target ~ logit)
  c(coef(line)[2], sqrt(vcov(line)[2, 2]), line$stats["C"])
})
print(metafor::rma(found[1, ], sei = found[2, ]))
""",
    "stability": "print(validate(lrm(target ~ ., d, x = TRUE, y = TRUE), B = refits))",
    "stated": """
options(datadist = datadist(d))
terms <- c("rcs(x0, 4) * arm", "rcs(x1, 4)", setdiff(names(d), c("x0", "x1", "arm", "target")))
fit <- lrm(reformulate(terms, "target"), d)
print(anova(fit))
print(summary(fit))
""",
    "imputed": """
tables <- mice::mice(read("blanks.csv"), m = 20, method = "pmm", printFlag = FALSE)
fits <- lapply(mice::complete(tables, "all"), glm, formula = target ~ ., family = binomial)
print(summary(mice::pool(fits)))
""",
    "weighted": """
design <- survey::svydesign(~person, weights = ~weight, data = d <- read("survey.csv"))
formula <- reformulate(names(d)[1:20], "target")
print(summary(survey::svyglm(formula, design, family = quasibinomial)))
""",
}
# What each job's script needs beside rms.
_R_PACKAGES = {"leave_out": "metafor", "imputed": "mice", "weighted": "survey"}
_REFITS = sized(200, 2)
_CONFIGS = {
    "leave_out": {"split": {"leave_out": "site"}},
    "stability": {"split": {"folds": 2}, "stability": _REFITS},
    "stated": {"model": LOGISTIC | {"splines": ["x0", "x1"], "interactions": [["x0", "arm"]]}},
    "imputed": {"dataset": {"path": "blanks.csv", "impute": "multiple"}},
    "weighted": {
        "dataset": {"path": "survey.csv", "weight": "weight"},
        "split": {"group": "person"},
    },
}


def _table(folder, rows):
    """Write blanks.csv, survey.csv and table.csv, and return the last one's path."""
    table = made_up_table(rows, 2)
    table.to_csv(Path(folder, "blanks.csv"), index=False)
    table = table.fillna(0)
    survey = table.assign(weight=1 + table.index % 5, person=table.index // 4)
    survey.to_csv(Path(folder, "survey.csv"), index=False)
    path = Path(folder, "table.csv")
    table.to_csv(path, index=False)
    return path


def _in_r(folder, script):
    return command("Rscript", "-e", f"refits <- {_REFITS}{_READ}{script}", cwd=folder)


def _jobs_in_r():
    """The names of the jobs whose R scripts are not skipped."""
    if skips("R", shutil.which("Rscript")):
        return []
    listing = ["Rscript", "-e", "cat(.packages(all.available = TRUE))"]
    installed = subprocess.check_output(listing, text=True).split()
    if skips("R's rms", "rms" in installed):
        return []
    skipped = [job for job, name in _R_PACKAGES.items() if skips(f"R's {name}", name in installed)]
    return [job for job in _R_SCRIPTS if job not in skipped]


def _nnclass_jobs(folder, rows):
    """For each job: functions that do it on the command line and in Python."""
    table = _table(folder, rows)
    out = Path(folder, "results")
    fitted = nnclass.fit(write_config(Path(folder, "t.yaml"), table, model=LOGISTIC), out=out)
    arguments = {"evaluate": ("evaluate", fitted.folder, table)}
    for name, sections in _CONFIGS.items():
        path = write_config(Path(folder, f"{name}.yaml"), table, **{"model": LOGISTIC} | sections)
        arguments[name] = "fit", path
    jobs = {}
    for name, (verb, *paths) in arguments.items():
        as_command = command(NNCLASS, verb, *paths, "--out", out, "--no-plots")
        in_python = partial(getattr(nnclass, verb), *paths, out=out, plots=False)
        jobs[name] = {
            "command": afresh(as_command, out / name),
            "python": afresh(in_python, out / name),
        }
    return jobs


def waits():
    """The seconds of each job on the command line, in Python and in R."""
    if not is_tiny() and not shutil.which("Rscript"):
        print("Skipped: this needs R with rms, metafor, mice and survey.", file=sys.stderr)
        return
    jobs_in_r = _jobs_in_r()
    header("Job", "Rows", "Command", "Python", "R", "Lead of the command")
    for rows in sized([400, 8000], [300]):
        with TemporaryDirectory() as folder:
            jobs = _nnclass_jobs(folder, rows)
            if jobs_in_r:
                _in_r(folder, 'saveRDS(lrm(target ~ ., d), "fit.rds")')()
            for name, works in jobs.items():
                if name in jobs_in_r:
                    works["r"] = _in_r(folder, _R_SCRIPTS[name])
                times = side_by_side(works, 3 if rows < 1000 else 1)
                cells = [f"{time:.2f}" for time in times.values()]
                cells += [f"{times['r'] / times['command']:.1f}x"] if "r" in times else ["", ""]
                row(f"`{name}`", f"{rows:,}", *cells)


def refit_memory():
    """Whether memory grows with the number of refits."""
    rows = sized(2000, 200)
    header(f"Refits on {rows:,} rows", "Peak")
    with TemporaryDirectory() as folder:
        table = _table(folder, rows)
        for refits in sized([200, 2000], [2]):
            config = write_config(Path(folder, "t.yaml"), table, model=LOGISTIC, stability=refits)
            _, gigabytes = seconds_and_peak(NNCLASS, "fit", config, "--out", folder, "--no-plots")
            row(f"{refits:,}", f"{gigabytes * 1000:.0f} MB")
