"""Every p-value, interval and corrected score that a fit prints, against a known truth."""

from collections import defaultdict
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from joblib import Parallel, delayed
from scipy.special import expit, logit

import nnclass
from benchmarks import known_truth
from benchmarks.common import CORES, header, row, sized
from benchmarks.known_truth import EFFECTS, KNOTS, draw_table, population, regress, true_scores
from nnclass.data.io.tables import read_table
from nnclass.evaluation.calibration import smooth_calibration
from nnclass.run.train import Learner

MODEL = {"kind": "logistic", "splines": {"s": KNOTS, "z": KNOTS}, "interactions": [["x", "b"]]}
RIVAL = {"kind": "logistic", "l2": 0.01}
_REFITS = 20
_TABLES_FOR_EACH_REFITTED = 5


@dataclass(frozen=True)
class Condition:
    split: dict = field(default_factory=dict)
    rows: int = 800
    groups: int = 0
    is_weighted: bool = False
    has_blanks: bool = False
    has_rare_column: bool = False  # On 1% of rows, which often leaves it without an event.
    classes: int = 2


CONDITIONS = {
    "plain": Condition(),
    "folds": Condition({"folds": 3}, rows=300),
    "3 classes": Condition(classes=3),
    "weights": Condition(is_weighted=True),
    "6 groups": Condition({"group": "unit", "folds": 3}, groups=6),
    "60 groups": Condition({"group": "unit"}, groups=60),
    "separation": Condition(rows=500, has_rare_column=True),
    "separation, weights": Condition(rows=500, has_rare_column=True, is_weighted=True),
    "separation, 60 groups": Condition({"group": "unit"}, 500, 60, has_rare_column=True),
    "6 sites": Condition({"leave_out": "unit"}, groups=6),
    "blanks": Condition(has_blanks=True),
}


class Trial:
    """One table. `misses` has 1 for each number that is wrong, 0 if right and NaN if withheld."""

    def __init__(self, condition, seed, out):
        self._condition = condition
        self._out = out
        self._random = np.random.default_rng(seed)
        self._people = population(condition.classes, condition.has_rare_column)
        self._table, self._luck = draw_table(
            self._people, self._random, condition.rows, condition.groups, condition.is_weighted
        )
        self._everyone = self._people.rows
        if condition.has_blanks:
            self._table = known_truth.with_blanks(self._table, self._random)
            self._everyone = known_truth.with_blanks(self._everyone, self._random)
        self.misses = {}
        self.biases = {}

        is_refitted = seed % _TABLES_FOR_EACH_REFITTED == 0
        more = {"explain": True, "subgroup": "b", "stability": _REFITS if is_refitted else None}
        result, final, parts = self._fit("model", MODEL, **more)
        truth = true_scores(parts, self._people.labels)
        self._check_odds_ratios(result)
        self._check_scores(result, parts, truth)
        self._check_comparison(result, truth)
        if "leave_out" in condition.split:
            self._check_sites(result.table("sites"), final, parts)
        else:
            self._check_band(result, parts)
        if is_refitted:
            self._check_corrected(result.table("optimism"), final)

    def _fit(self, name, model, **sections):
        """The result; and on the population, the final model and each scored model's part."""
        dataset = {"target": "y"} | ({"weight": "w"} if self._condition.is_weighted else {})
        config = {"dataset": dataset, "split": self._condition.split, "model": model, **sections}
        pipelines = {}
        train = Learner.train

        def recording(*arguments, fold=0, **options):
            trained = train(*arguments, fold=fold, **options)
            pipelines[fold] = trained.pipeline
            return trained

        with patch.object(Learner, "train", recording):
            options = {"out": self._out, "name": name, "plots": False, "jobs": 1}
            result = nnclass.fit(config, data=self._table, **options)
        everyone = read_table(self._everyone, pipelines[0].reading)
        test = result.test
        parts = []
        folds = np.zeros(len(test), int) if test.rows.fold is None else test.rows.fold
        for fold, size in zip(*np.unique(folds, return_counts=True), strict=True):
            chances = self._people.chances()
            if test.rows.sites is not None:
                site = int(test.rows.sites[int(np.argmax(folds == fold))].as_py())
                chances = self._people.chances(self._luck[site], site % 2)
            probabilities = np.exp(pipelines[fold].log_probabilities(everyone))
            parts.append((probabilities, chances * size / len(test)))
        return result, np.exp(pipelines[0].log_probabilities(everyone)), parts

    def _holds(self, name, truth, low=None, high=None):
        is_withheld = low is None or np.isnan(low)
        self.misses[f"Interval: {name}"] = np.nan if is_withheld else not low <= truth <= high

    def _rejects(self, name, p_value):
        self.misses[f"Test: {name}"] = np.nan if np.isnan(p_value) else p_value < 0.05

    def _check_odds_ratios(self, result):
        for record in result.table("coefficients").query("`class` == 'b'").itertuples():
            ends = record.odds_ratio_low, record.odds_ratio_high
            self._holds(f"`{record.term}`", np.exp(EFFECTS.get(record.term, 0)), *ends)
            if record.term not in EFFECTS:
                self._rejects(f"`{record.term}`", record.p_value)
        for record in result.table("joint_tests").itertuples():
            if record.predictor in ("z", "colour") and record.df > 1:  # Others repeat a term's.
                self._rejects(f"`{record.predictor}`, {record.test}", record.p_value)
        for name, place in ("contrasts", 0), ("curves", -1):
            table = result.table(name).query("`class` == 'b'")
            for predictor in "x", "s":
                record = table[table["predictor"] == predictor].iloc[place]
                given = float(record["given"].partition("=")[2] or 0)
                start, end = (
                    known_truth.log_odds(**{"x": 0, "s": 0, "b": given, predictor: float(value)})
                    for value in (record["from"], record["to"])
                )
                ends = record["odds_ratio_low"], record["odds_ratio_high"]
                self._holds(f"{name} of `{predictor}`", np.exp(end - start), *ends)

    def _check_scores(self, result, parts, truth):
        test = result.metrics["test"]
        labels = self._people.labels
        in_subgroup = self._people.rows["b"].to_numpy() == 1
        share = sum(chances @ in_subgroup for _, chances in parts)
        of_subgroup = [(p[in_subgroup], chances[in_subgroup] / share) for p, chances in parts]
        for title, scores, true in (
            ("", test, truth),
            (
                "a subgroup's ",
                test["subgroups"]["1"],
                true_scores(of_subgroup, labels[in_subgroup]),
            ),
        ):
            scores = scores | scores["per_class"]["b"]
            for name in (name for name in true if f"{name}_interval" in scores):
                self._holds(f"{title}`{name}`", true[name], *scores[f"{name}_interval"] or ())

        counts = np.load(result.folder / "predictions.npz")["training_counts"]
        rates = counts / counts.sum(axis=1, keepdims=True)
        baseline = sum(
            -np.log(part_rates[labels]) @ chances
            for part_rates, (_, chances) in zip(rates, parts, strict=True)
        )
        gap = test["against_baseline"]
        gain = truth["cross_entropy"] - baseline
        self._holds("against the class rates", gain, gap.get("low"), gap.get("high"))
        useless = result.table("importance").set_index("column").loc["colour"]
        self._holds("importance of `colour`", 0, useless["low"], useless["high"])

    def _check_comparison(self, result, truth):
        model = RIVAL
        if self._condition.classes == 3:
            model = {"kind": "chain", "stages": [{"class": c, "model": RIVAL} for c in "ba"]}
        rival, _, parts = self._fit("rival", model)
        of_rival = true_scores(parts, self._people.labels)
        entry = nnclass.compare([result, rival]).entries[1]
        gaps = {"cross_entropy": {"low": entry.low, "high": entry.high}} | entry.others
        for name, gap in gaps.items():
            if self._condition.classes == 2 or name in ("cross_entropy", "brier"):
                true = of_rival[name] - truth[name]
                self._holds(f"difference in `{name}`", true, gap["low"], gap["high"])
        for stage in rival.metrics["test"].get("stages", [])[:1]:
            probabilities, chances = parts[0]
            is_event = self._people.labels == 1
            true = -np.log(np.where(is_event, probabilities[:, 1], 1 - probabilities[:, 1]))
            self._holds("a chain's stage", chances @ true, *stage["cross_entropy_interval"] or ())

    def _check_band(self, result, parts):
        """At its middle, against a cubic in the log-odds."""
        test = result.test.beside(result.train)
        band = smooth_calibration(test.logits(1), test.actual == 1, test.sampling)[0]
        risk, _, low, high = band[:, band.shape[1] // 2]
        probabilities, chances = (np.concatenate(each) for each in zip(*parts, strict=True))
        distances = logit(probabilities[:, 1].clip(1e-4, 1 - 1e-4)) - logit(risk)
        is_event = np.tile(self._people.labels == 1, len(parts))
        true = regress(np.vander(distances, 4, increasing=True), 0, is_event, chances)[0]
        self._holds("calibration band", expit(true), low, high)

    def _check_sites(self, sites, final, parts):
        def at_site(probabilities, chances):
            return true_scores([(probabilities, chances / chances.sum())], self._people.labels)

        chances = self._people.chances
        lucks, shares = np.polynomial.hermite_e.hermegauss(3)
        typical = [at_site(final, chances(luck, arm)) for luck in lucks for arm in (0, 1)]
        new = at_site(final, chances(self._random.normal(), self._random.integers(2)))
        first = sites.iloc[0]
        pooled = sites.iloc[-1]
        of_first = at_site(*parts[0])
        scales = {"auc": (logit, expit), "observed_expected": (np.log, np.exp)}
        for name in "auc", "calibration_slope", "observed_expected":
            scale, back = scales.get(name, (float, float))
            values = [scale(scores[name]) for scores in typical]
            mean = back(np.average(values, weights=shares.repeat(2)))
            ends = [f"{name}_low", f"{name}_high"]
            new_ends = [f"{name}_new_low", f"{name}_new_high"]
            self._holds(f"a site's `{name}`", of_first[name], *first[ends])
            self._holds(f"pooled `{name}`", mean, *pooled[ends])
            self._holds(f"a new site's `{name}`", new[name], *pooled[new_ends])

    def _check_corrected(self, optimism, final):
        chances = self._people.chances()
        if "leave_out" in self._condition.split:  # New rows from the same sites.
            sites = self._table["unit"].value_counts(normalize=True).items()
            chances = sum(n * self._people.chances(self._luck[at], at % 2) for at, n in sites)
        truth = true_scores([(final, chances)], self._people.labels)
        for record in optimism[optimism["class"] != "c"].query("`class` != 'a'").itertuples():
            self.biases[f"Corrected: `{record.score}`"] = record.corrected - truth[record.score]


def trial_outcomes(condition, seeds):
    """Each number's misses, and each corrected score's errors, over these tables."""
    outcomes = defaultdict(list)
    for seed in seeds:
        with TemporaryDirectory() as out:
            trial = Trial(condition, seed, out)
        for name, value in (trial.misses | trial.biases).items():
            outcomes[name].append(float(value))
    return outcomes


def _cell(name, values):
    if not values:
        return ""
    printed = np.array(values)[~np.isnan(values)]
    withheld = 1 - len(printed) / len(values)
    if not len(printed):
        return "withheld"
    if name.startswith("Corrected"):
        text = f"{printed.mean():+.3f}"
    else:
        text = f"{printed.mean() if name.startswith('Test') else 1 - printed.mean():.1%}"
    return text if withheld < 0.005 else f"{text} ({withheld:.0%} withheld)"


def every_number():
    """A row for each test, interval and corrected score, and a column for each condition."""
    tables = sized(1000, 1)
    print(
        f"On {tables:,} tables for each condition: how often a true null is rejected at 5%, how "
        "often a 95% interval holds its value, and a corrected score's mean error.\n"
    )
    columns = []
    for condition in CONDITIONS.values():
        shares = (range(start, tables, CORES) for start in range(CORES))
        column = defaultdict(list)
        for outcomes in Parallel(CORES)(
            delayed(trial_outcomes)(condition, seeds) for seeds in shares
        ):
            for number, values in outcomes.items():
                column[number] += values
        columns.append(column)
    header("", *CONDITIONS)
    numbers = dict.fromkeys(number for column in columns for number in column)
    for number in sorted(numbers, key=lambda number: number.partition(":")[0], reverse=True):
        row(number, *(_cell(number, column.get(number)) for column in columns))
