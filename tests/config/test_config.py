from pathlib import Path

import pytest

import nnclass
from tests.helpers import MODELS, in_new_process, patients

MAYO = "dataset:\n  kind: cirrhosis\n"
NETWORK = MAYO + "model:\n  kind: network\n"
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]\n" for n in range(1, 12)
)
SIXTY = str(list(range(1, 61)))
BAD = [
    (NETWORK + "  hiden: [4]\n", ":5: unknown key 'model.hiden'", "Did you mean 'hidden'"),
    (MAYO + "modle: {}\n", ":3: unknown key", "Did you mean 'model'"),
    (NETWORK + "  early_stopping: {patient: 3}\n", ":5:", "Did you mean 'patience'"),
    (MAYO + "model:\n  kind: netwrk\n", ":4: unknown kind", "Did you mean 'network'"),
    (MAYO + "model:\n  hidden: [4]\n", ":3:", "needs the key `kind`"),
    (NETWORK + "  step_size: -1\n", ":5: model.step_size cannot be '-1'", "greater than 0"),
    (NETWORK + "  step_size: nan\n", ":5:", "finite"),
    (NETWORK + "  hidden: [4, zero]\n", ":5: model.hidden.1", "integer"),
    (NETWORK + "  activation: gelu\n", ":5:", "'silu'"),
    (NETWORK + "  optimizer: lbfgs\n  dropout: 0.1\n", ":3:", "Remove `dropout`"),
    (NETWORK + "  l2: 0\n  l2: 1\n", ":6: 'l2' is given twice", "Keep one"),
    (MAYO + "split: {folds: 5, train_size: 9}\n", ":3:", "Keep one"),
    (MAYO + "split: {train_size: 5000}\n", ":3:", "418"),
    (MAYO + "scaling: [robust\n", ":4: this is not valid YAML", "bracket"),
    (MAYO + "decision: {threshold: 0.2}\n", ":3: a threshold needs two classes", "weights"),
    (MAYO + "decision: {weights: {transplnt: 2}}\n", ":3:", "Did you mean 'transplant'"),
    (
        MAYO + "model: {kind: chain, stages: [{class: died, model: {kind: logistic}}]}\n",
        ":3:",
        "every class but one",
    ),
    (MAYO + "model: {kind: chain, stages: [{clas: died}]}\n", ":3:", "Did you mean 'class'"),
    (MAYO + "model: {kind: logistic, splines: [Agee]}\n", ":3:", "Did you mean 'Age'"),
    (NETWORK + "sweep:\n  model.l2: [0, -1]\n", ":6: model.l2 cannot be '-1'", "greater"),
    (NETWORK + "sweep:\n  seed: [1, 2]\n", ":5:", "cannot be swept"),
    ("seed: 1\n", ":1:", "needs the key `dataset`"),
    ("", ": a config is", "nnclass init"),
    ("dataset: {kind: table, path: x.csv}\n", ":1:", "needs the key `target`"),
    # Limits.
    ("#" * 200_000, "", "bytes of config is past the limit"),
    ("a: " + "[" * 5000 + "]" * 5000, "", "levels of nesting is past the limit"),
    ("a: &a [*a]\n", ":1:", "levels of nesting is past the limit"),
    (BOMB, ":", "config values is past the limit"),
    (
        "dataset: {kind: simulated, rows_per_class: 1e9}\n",
        ":1:",
        "simulated rows is past the limit",
    ),
    ("dataset: {kind: simulated, classes: 500}\n", ":1:", "100"),
    (NETWORK + "  hidden: [8000, 8000]\n", ":3:", "network parameters is past the limit"),
    (
        NETWORK + f"sweep: {{model.l2: {SIXTY}, model.hidden: {SIXTY}}}\n",
        ":5:",
        "sweep points is past the limit",
    ),
    (
        NETWORK + "  restarts: 1000\nsplit: {folds: 100, repeats: 9}\n",
        ":1:",
        "fits is past the limit",
    ),
]


@pytest.mark.parametrize("command", ["fit", "check"])
@pytest.mark.parametrize(("text", "place", "remedy"), BAD, ids=range(len(BAD)))
def test_a_bad_config_gets_its_file_line_and_remedy(project, command, text, place, remedy):
    Path("bad.yaml").write_text(text)
    outcome = project.run(command, "bad.yaml", status=2)
    assert f"bad.yaml{place}" in outcome.stderr
    assert remedy in outcome.stderr
    assert not outcome.stdout


def test_limits_on_tables(project):
    table = patients(2400)
    assert "classes is past the limit" in project.refusal(
        table.assign(outcome=[f"c{n % 200}" for n in range(2400)])
    )
    Path("wide.csv").write_text("outcome," + ",".join(f"x{n}" for n in range(10_001)) + "\n")
    assert "columns is past the limit" in project.refusal("wide.csv")
    wide = table.assign(
        **{
            f"t{n}": [f"v{(row * (n + 1) + row // 97) % 97}" for row in range(2400)]
            for n in range(60)
        }
    )
    assert "logistic parameters is past the limit" in project.refusal(wide)


def test_scalars_stay_as_they_were_typed(project):
    patients().rename(columns={"outcome": "on", "site": "010"}).to_csv("t.csv", index=False)
    Path("x.yaml").write_text(
        "dataset: {kind: table, path: t.csv, target: on, drop: [010]}\n"
        "model: {kind: chain, stages: [{class: yes,\n"
        "  model: {kind: network, step_size: 1e-3, iterations: 1e2}}]}\n"
    )
    config = nnclass.fit("x.yaml", plots=False).config
    stage = config["model"]["stages"][0]
    assert (config["dataset"]["target"], config["dataset"]["drop"]) == ("on", ["010"])
    assert (stage["class"], stage["model"]["step_size"], stage["model"]["iterations"]) == (
        "yes",
        0.001,
        100,
    )


def test_set_overrides_and_is_blamed_for_its_errors(project):
    path = project.config(model=MODELS["network"])
    project.run(
        "fit", path, "--no-plots", "--set", "model.hidden=[2, 2]", "--set", "model.step_size="
    )
    model = nnclass.load("results/run").config["model"]
    assert (model["hidden"], model["step_size"]) == ([2, 2], 0.1)
    assert (
        "--set model.l2: model.l2 cannot be 'x'"
        in project.run("fit", path, "--set", "model.l2=x", status=2).stderr
    )
    assert "KEY=VALUE" in project.run("fit", path, "--set", "seed", status=2).stderr


@pytest.mark.parametrize("name", MODELS)
def test_the_stored_config_fits_again_to_the_same_result(project, name):
    first = project.fit(patients(classes="abc"), model=MODELS[name])
    again = nnclass.fit(first.folder / "config.yaml", out="elsewhere", plots=False)
    assert again.read("metrics.json") == first.read("metrics.json")


@pytest.mark.parametrize("words", [["--help"], ["fit", "bad.yaml"], ["check", "bad.yaml"]])
def test_help_and_config_errors_import_nothing_heavy(project, monkeypatch, words):
    Path("bad.yaml").write_text(BAD[0][0])
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported = {line.split("|")[-1].strip() for line in in_new_process(*words).stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "pyarrow", "pandas", "numba", "matplotlib", "statsmodels"}
