"""Stating and validating a logistic regression, each job beside an R script that does it."""

import shutil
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
    made_up_table,
    row,
    seconds_and_peak,
    side_by_side,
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
    "stability": "print(validate(lrm(target ~ ., d, x = TRUE, y = TRUE), B = 200))",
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
_CONFIGS = {
    "leave_out": {"split": {"leave_out": "site"}},
    "stability": {"split": {"folds": 2}, "stability": 200},
    "stated": {"model": LOGISTIC | {"splines": ["x0", "x1"], "interactions": [["x0", "arm"]]}},
    "imputed": {"dataset": {"path": "blanks.csv", "impute": "multiple"}},
    "weighted": {
        "dataset": {"path": "survey.csv", "weight": "weight"},
        "split": {"group": "person"},
    },
}


def _table(folder, rows):
    (table := made_up_table(rows, 2)).to_csv(Path(folder, "blanks.csv"), index=False)
    (table := table.fillna(0)).to_csv(path := Path(folder, "table.csv"), index=False)
    survey = table.assign(weight=1 + table.index % 5, person=table.index // 4)
    survey.to_csv(Path(folder, "survey.csv"), index=False)
    return path


def _in_r(folder, script):
    return command("Rscript", "-e", _READ + script, cwd=folder)


def waits():
    if not shutil.which("Rscript"):
        return print("Skipped: this needs R with rms, metafor, mice and survey.", file=sys.stderr)
    header("Job", "Rows", "Command", "Python", "R", "Lead of the command")
    for rows in 400, 8000:
        with TemporaryDirectory() as folder:
            table, out = _table(folder, rows), Path(folder, "results")
            fitted = nnclass.fit(
                write_config(Path(folder, "t.yaml"), table, model=LOGISTIC), out=out
            )
            _in_r(folder, 'saveRDS(lrm(target ~ ., d), "fit.rds")')()
            jobs = {"evaluate": ("evaluate", fitted.folder, table)}
            for name, sections in _CONFIGS.items():
                path = write_config(
                    Path(folder, f"{name}.yaml"), table, **{"model": LOGISTIC} | sections
                )
                jobs[name] = "fit", path
            for name, (verb, *paths) in jobs.items():
                works = {
                    "command": afresh(
                        command(NNCLASS, verb, *paths, "--out", out, "--no-plots"), out / name
                    ),
                    "python": afresh(
                        partial(getattr(nnclass, verb), *paths, out=out, plots=False), out / name
                    ),
                    "r": _in_r(folder, _R_SCRIPTS[name]),
                }
                own, inside, peer = side_by_side(works, 3 if rows < 1000 else 1).values()
                times = (f"{each:.2f}" for each in (own, inside, peer))
                row(f"`{name}`", f"{rows:,}", *times, f"{peer / own:.1f}x")


def refit_memory():
    header("Refits on 2,000 rows", "Peak")
    with TemporaryDirectory() as folder:
        table = _table(folder, 2000)
        for refits in 200, 2000:
            config = write_config(Path(folder, "t.yaml"), table, model=LOGISTIC, stability=refits)
            _, peak = seconds_and_peak(NNCLASS, "fit", config, "--out", folder, "--no-plots")
            row(f"{refits:,}", f"{peak * 1000:.0f} MB")
