"""`extends` and `vary`, through every command."""

import json
from pathlib import Path

import pandas as pd
import pytest
import yaml

import nnclass
from tests.helpers import LOGISTIC, NETWORK, contents, patients

GRID = {"model.step_size": [0.1, 0.5], "seed": [1, 2]}
NAMES = [f"step_size={step},seed={seed}" for step in (0.1, 0.5) for seed in (1, 2)]


def write(path, **tree):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(yaml.safe_dump(tree, sort_keys=False))
    return path


def statuses(**options):
    return {
        r["name"]: r["status"] for r in nnclass.batch(".", plots=False, **{"jobs": 1} | options)
    }


def test_mappings_merge_and_paths_stay_with_their_file(project):
    expected = project.fit(model=NETWORK | {"l2": 0.01}, split={"folds": 3}, seed=4)
    project.config(name="base", model=NETWORK, split={"test_fraction": 0.3}, subgroup="site")
    write("a/middle.yaml", extends="../base.yaml", split={"folds": 3}, subgroup=None)
    write("b/top.yaml", extends="../a/middle.yaml", model={"l2": 0.01}, seed=4)
    for config in "b/top.yaml", {"extends": "b/top.yaml"}:
        result = nnclass.fit(config, plots=False)
        assert result.read("predictions.csv") == expected.read("predictions.csv")
        assert "subgroup" not in result.config
    other_kind = write("c.yaml", extends="b/top.yaml", model=LOGISTIC)
    assert nnclass.fit(other_kind, plots=False).config["model"]["l2"] == 0


def test_an_error_names_the_file_that_holds_it(project):
    project.config(name="base", model=NETWORK | {"hiden": [2]})
    assert (
        "base.yaml:" in project.run("check", write("a.yaml", extends="base.yaml"), status=2).stderr
    )
    assert (
        "gone.yaml, which it extends"
        in project.run("check", write("a.yaml", extends="gone.yaml"), status=2).stderr
    )
    write("b.yaml", extends="a.yaml")
    message = project.run("fit", write("a.yaml", extends="b.yaml"), status=2).stderr
    assert "cycle: a.yaml extends b.yaml extends a.yaml" in message


def test_a_change_to_the_extended_file_refits(project):
    project.config(name="base")
    write("child.yaml", extends="base.yaml", seed=3)
    statuses()
    project.config(name="base", split={"folds": 2})
    assert statuses() == {"base": "fitted", "child": "fitted"}


def test_each_variant_is_its_plain_config(project):
    varied = nnclass.fit(project.config(name="grid", model=NETWORK, vary=GRID))
    assert list(varied) == list(nnclass.load("results/grid")) == NAMES
    plain = project.fit(model=NETWORK | {"step_size": 0.5}, seed=2)
    assert varied[NAMES[3]].read("predictions.csv") == plain.read("predictions.csv")
    assert set(contents("results/grid")) >= {"compare.html", "loss.png", "grid.png"}
    again = nnclass.fit(varied[NAMES[3]].folder / "config.yaml", plots=False)
    assert again.read("predictions.csv") == plain.read("predictions.csv")
    assert NAMES[3] in project.run("check", "grid.yaml").stdout
    assert "several variants" in project.run("predict", "results/grid", "run.csv", status=2).stderr


@pytest.mark.parametrize("jobs", [1, 2])
def test_adding_a_value_refits_only_the_new_variants(project, jobs):
    project.config(model=NETWORK, vary=GRID)
    statuses(jobs=jobs)
    project.config(model=NETWORK, vary=GRID | {"seed": [1, 2, 3]})
    fitted = [name for name, status in statuses(jobs=jobs).items() if status == "fitted"]
    assert fitted == ["run/step_size=0.1,seed=3", "run/step_size=0.5,seed=3"]
    before = contents(f"results/run/{NAMES[0]}")
    project.run("fit", "run.yaml", "--no-plots", "--set", "vary.seed=[1, 4]")
    assert contents(f"results/run/{NAMES[0]}") == before
    assert len(json.loads(project.run("compare", "results/run", "--json").stdout)["runs"]) == 4


def test_a_variant_that_fails_is_explained_and_spares_the_rest(project):
    project.config(
        model=NETWORK, vary={"model.step_size": {"wild": 0.3, "calm": 0.1, "brisk": 0.5}}
    )
    project.run("fit", "run.yaml", "--no-plots")
    project.run("baseline")
    outcome = project.run(
        "fit",
        "run.yaml",
        "--no-plots",
        "--set",
        "vary.model.step_size={wild: 1e6, calm: 0.1, brisk: 0.5}",
        status=1,
    )
    assert "wild: " in outcome.stderr and "diverged" in outcome.stderr
    assert "diverged" in Path("results/run/compare.html").read_text()
    varied = nnclass.load("results/run")
    assert (list(varied), list(varied.failures)) == (["calm", "brisk"], ["wild"])
    gate = project.run("compare", "results/baseline", "results", "--max-increase", 1, status=1)
    assert "run/wild is stale: its last fit failed" in gate.stderr


def test_the_gate_holds_each_variant_and_misses_a_removed_one(project):
    project.config(model=NETWORK, vary=GRID)
    statuses()
    project.run("baseline")
    gate = "compare", "results/baseline", "results", "--max-increase", 0.001
    assert project.run(*gate, "--markdown").stdout.startswith("### Gate passed")
    project.run("compare", "results/baseline/run", "results/run", "--max-increase", 0)
    project.config(model=NETWORK | {"iterations": 3}, vary=GRID | {"seed": [1]})
    statuses()
    printed = project.run(*gate, "--markdown", status=1).stdout
    assert printed.startswith("### Gate failed")
    assert printed.count("no longer has this variant") == printed.count("rose by") == 2


def test_a_config_can_gain_and_lose_vary(project):
    project.fit()
    Path("results/run/notes.txt").write_text("mine")
    project.run("fit", project.config(vary={"model.l2": [0, 0.1]}), "--no-plots")
    assert list(nnclass.load("results/run")) == ["l2=0", "l2=0.1"]
    assert not Path("results/run/metrics.json").exists()
    assert project.fit().classes == ["no", "yes"]
    assert Path("results/run/notes.txt").read_text() == "mine"


def test_vary_works_with_frames_paths_and_sweeps(project):
    config = {
        "dataset": {"target": "outcome"},
        "model": LOGISTIC,
        "vary": {"dataset.drop": [[], ["age"]]},
    }
    varied = nnclass.fit(config | {"sweep": {"model.l2": [0, 1]}}, data=patients(), plots=False)
    assert [len(each.pipeline.predictors) for each in varied.values()] == [3, 2]
    assert nnclass.compare(varied).entries[1].changes["dataset.drop"] == ("[]", "[age]")
    patients(seed=1).to_csv("other.csv", index=False)
    project.config(vary={"dataset.path": ["run.csv", "other.csv"]})
    varied = nnclass.fit(write("deep/a.yaml", extends="../run.yaml"), plots=False)
    assert list(varied) == ["path=run.csv", "path=other.csv"]


@pytest.mark.parametrize(
    ("vary", "cause"),
    [
        (
            {"seed": list(range(40)), "model.l2": list(range(40))},
            "1,600 variants is past the limit",
        ),
        ({"seed": [1, 1]}, "two variants"),
        ({"seed": []}, "needs values"),
        ({"seed": {"../up": 1}}, "cannot name a variant"),
        ({"model.l3": [1]}, "unknown key 'model.l3'"),
        ({"model.l2": [1], "model": [LOGISTIC]}, "would replace"),
        ({"extends": ["a.yaml"]}, "cannot be varied"),
    ],
)
def test_refusals(project, vary, cause):
    assert cause in project.refusal(vary=vary)


def test_a_varied_key_cannot_also_be_set(project):
    path = project.config(vary={"seed": [1, 2]})
    assert "is varied" in project.run("fit", path, "--set", "seed=3", status=2).stderr


def test_compare_takes_runs_folders_and_variants(project):
    project.config(name="a")
    project.config(name="b", vary={"model.l2": [0.1, 1]})
    statuses()

    def names(*paths):
        return [
            Path(run["name"]).name
            for run in json.loads(project.run("compare", *paths, "--json").stdout)["runs"]
        ]

    assert (
        names("results")
        == names("results/a", "results/b")
        == names("results/a", "results")
        == ["a", "l2=0.1", "l2=1"]
    )
    project.run("baseline", "--out", "kept")
    assert names("kept", "results/a") == ["a", "a"]
    assert "not clear which" in project.run("compare", "results/b", "results/a", status=2).stderr
    assert list(pd.read_csv("results/summary.csv")["name"]) == ["a", "b/l2=0.1", "b/l2=1"]


def test_a_baseline_holds_no_rows_and_replaces_only_its_own_files(project):
    project.config(name="a")
    project.config(name="b")
    statuses()
    project.run("baseline", "--with-rows")
    Path("b.yaml").unlink()
    statuses()
    assert "stale" in project.run("baseline", status=2).stderr
    Path("results/b").rename("b")
    Path("results/baseline/README").write_text("mine")
    project.run("baseline", "--without-rows")
    stored = {"a/metrics.json", "a/config.yaml", "a/origin.json"}
    assert set(contents("results/baseline")) == {"README", *stored}
    assert "whole results" in project.run("baseline", "--out", "results", status=2).stderr


@pytest.mark.parametrize("jobs", [1, 2])
def test_progress_through_variants_ends_at_one(project, jobs):
    seen = []
    config = project.config(vary={"seed": [1, 2, 3]}, split={"folds": 2})
    nnclass.fit(config, plots=False, jobs=jobs, on_progress=lambda done, _: seen.append(done))
    assert max(seen) == pytest.approx(1) == seen[-1]
