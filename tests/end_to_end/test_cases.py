"""The inputs in tests/cases, and others of the same kinds."""

import datetime as dt
import io
import re
import shutil
from decimal import Decimal
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import yaml

import nnclass
from tests.helpers import LOGISTIC, ROOT, patients, shares

TABLE = patients()


class Case:
    def __init__(self, project, name):
        shutil.copytree(ROOT / "tests/cases" / name, ".", dirs_exist_ok=True)
        self.project = project

    def fit(self, table="t.csv", name="run", **dataset):
        return self.project.fit(table, name, {"target": "y"} | dataset, split={"folds": 5})

    def refusal(self, table="t.csv", **dataset):
        return self.project.refusal(table, "refused", {"target": "y"} | dataset)

    def predict(self, table, *options):
        self.project.last = self.project.run("predict", "results/run", table, *options)
        return pd.read_csv(io.StringIO(self.project.last.stdout), converters={0: str})

    def init(self, table="t.csv"):
        self.project.run("init", table, "--target", "y")
        path = Path("configs", f"{Path(table).stem}.yaml")
        self.result = nnclass.fit(path, overrides={"model": LOGISTIC}, plots=False)
        return yaml.safe_load(path.read_text())["dataset"]

    @property
    def said(self):
        return self.project.last.stderr


@pytest.fixture
def case(project):
    return lambda name: Case(project, name)


def estimates(result):
    """Those that predict."""
    name = "equation" if result.has("equation.csv") else "coefficients"
    return result.table(name).set_index("term")["estimate"]


def same(first, second):
    return first.read("predictions.csv") == second.read("predictions.csv")


def rows(result):
    return result.metrics["test"]["rows"]


@pytest.mark.parametrize("table", ["u.csv", "u.tsv"])
def test_a_stray_quote_is_refused_with_both_lines(case, table, monkeypatch):
    case = case("stray-quote-drops-rows")
    assert list(estimates(case.fit()).index[-2:]) == ['size=14"', 'size=16"']
    both = "line 22: a quote opens here and closes on line 122"
    assert both in case.refusal(table, drop=["note"])
    case.fit(drop=["size"])
    assert both in case.project.run("predict", "results/run", table, status=2).stderr
    monkeypatch.setattr("nnclass.data.io.delimited._BLOCK_CHARACTERS", 97)
    assert both in case.refusal(table)


@pytest.mark.parametrize(
    ("opens", "closes"), [((5, 2), (6, 2)), ((5, 0), (9, 0)), ((5, 2), (9, 1))]
)
def test_a_stray_quote_in_any_column_and_over_any_distance(project, opens, closes):
    lines = [line.split(",") for line in TABLE.to_csv(index=False).splitlines()]
    lines[opens[0]][opens[1]] = '"' + lines[opens[0]][opens[1]]
    lines[closes[0]][closes[1]] += '"'
    Path("t.csv").write_text("\n".join(map(",".join, lines)))
    assert f"line 6: a quote opens here and closes on line {closes[0] + 1}" in project.refusal(
        "t.csv"
    )


def test_real_line_breaks_in_cells_and_names(project):
    notes = ["tired\ncough, fever, rash, pain, chills\nwell, mostly, now, at, last", "ok"] * 120
    table = TABLE.rename(columns={"dose": "dose\n(mg)"}).assign(note=notes)
    assert same(project.fit(table, dataset={"drop": ["note"]}), project.fit(TABLE, "clean"))


@pytest.mark.parametrize("table", ["t.csv", "blank.tsv", "crcrlf.csv", "trail.csv"])
def test_the_separator_is_the_one_that_finds_the_columns(case, table):
    case = case("separator-guess")
    expected = case.fit("second.csv", "second", predictors=["x", "z", "g"])
    assert rows(expected) == 200
    assert same(case.fit(table, predictors=["x", "z", "g"]), expected)


@pytest.mark.parametrize(("table", "columns"), [("t.csv", "g x z"), ("u.csv", "x sex g z")])
def test_r_row_names(case, table, columns):
    result = case("r-rownames-shift").fit(table)
    assert (result.pipeline.predictors, result.classes) == (columns.split(), ["no", "yes"])
    assert rows(result) == 200


def test_r_write_table_with_spaces(project):
    TABLE.rename(index="p{}".format).to_csv("t.txt", sep=" ", index_label=False, quoting=2)
    assert same(project.fit("t.txt"), project.fit(TABLE, "clean"))


def test_a_trailing_comma(case):
    case = case("trailing-comma-first-row")
    assert "data row 1: this row has 5 fields and the header has 4" in case.refusal()
    assert rows(case.fit("u.csv")) == 200


def test_repeated_headers_are_left_out_and_counted(case):
    case = case("repeated-header")
    result = case.fit()
    assert (rows(result), result.classes) == (200, ["no", "yes"])
    assert "Left out 2 repeated header rows" in case.said
    assert len(case.predict("t.csv")) == 200 and "2 repeated header rows" in case.said
    Path("marked.csv").write_text(Path("t.csv").read_text().replace("x,z", "\ufeffx,z"))
    pd.read_csv("t.csv", dtype=str).to_excel("t.xlsx", index=False)
    assert same(case.fit("marked.csv"), result) and same(case.fit("t.xlsx"), result)


@pytest.mark.parametrize("name", ["t.data", "t.xlsx"])
def test_a_file_with_no_header(project, name):
    def save(table):
        (table.to_excel if name == "t.xlsx" else table.to_csv)(name, index=False, header=False)

    table = TABLE[["outcome", "age", "dose", "site"]]
    save(table)
    for target in "1", "outcome", "no":
        assert "`header: false`" in project.refusal(name, dataset={"target": target})
    result, clean = project.fit(name, dataset={"target": 1, "header": False}), project.fit(name="c")
    assert same(result, clean) and result.pipeline.predictors == ["2", "3", "4"]
    project.run("init", name, "--target", 1, "--no-header")
    assert "header: false" in Path("configs/t.yaml").read_text()
    save(table.drop(columns="outcome"))
    for new in name, table.set_axis(range(4), axis=1):
        assert np.array_equal(
            *(shares(nnclass.predict(*x)) for x in ((result, new), (clean, TABLE)))
        )
    save(table[["age", "dose"]])
    assert "had 4" in project.run("predict", result.folder, name, status=2).stderr


def test_numbers_can_be_names(project):
    table = TABLE.rename(columns={"age": "2019", "dose": "400.5", "site": "7"})
    assert same(project.fit(table), project.fit(TABLE, "clean"))
    assert len(nnclass.predict("results/run", "run.csv")) == 240


def test_init_on_an_export_from_r(project):
    table = TABLE.assign(
        PassengerId=range(900, 1140),
        doctor_id=["NA", *(f"D{row % 40}" for row in range(239))],
        reasons=np.resize(["1", "2", "1,2", "1,2,3"], 240),
        children=np.resize(["0", "1", "2", "3-5", "6+"], 240),
        owed=["$(52.22)", "$-", *(f"${dose}" for dose in TABLE["dose"][:-2])],
    )
    table.to_csv("t.csv")
    said = project.run("init", "t.csv", "--target", "outcome").stdout
    assert re.search("reasons +4 levels.*\nchildren +5 levels.*\nowed +number in \\$", said)
    assert nnclass.fit("configs/t.yaml", plots=False).config["dataset"]["id"] == "PassengerId"


def test_minutes_beside_hours_are_refused(project):
    assert "'59:59'" in project.refusal(TABLE.assign(age=["1:00:05", "1:10:00", "59:59"] * 80))


def test_a_hidden_sheet_is_passed_over(case):
    case = case("hidden-first-sheet")
    assert rows(case.fit("t.xlsx")) == 200 and "Read the sheet 'Data'" in case.said
    assert case.init("t.xlsx")["sheet"] == "Data"
    assert rows(case.fit("t.xlsx", sheet="old")) == 60
    pd.read_excel("t.xlsx", "Data", engine="openpyxl")[:7].to_excel("new.xlsx", index=False)
    assert len(case.predict("new.xlsx")) == 7


def test_a_chart_sheet_and_damaged_xml(case):
    case = case("chartsheet")
    assert rows(case.fit("t.xlsx")) == 200
    with ZipFile("t.xlsx") as whole, ZipFile("cut.xlsx", "w") as cut:
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: 5000 if "worksheets/sheet" in name else None])
    assert "cut.xlsx: cannot read this table" in case.refusal("cut.xlsx")


def test_the_sheet_that_has_the_column_is_read(case, project):
    target = pd.read_excel(ROOT / "tests/cases/later-sheet/s.xlsx", 1, engine="openpyxl").columns[
        -1
    ]
    assert rows(case("later-sheet").fit("s.xlsx", target=target)) == 80
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame({"variable": TABLE.columns, "means": list("abcd")}).to_excel(book, index=False)
        TABLE.to_excel(book, sheet_name="Data", index=False)
    assert same(project.fit("t.xlsx"), project.fit(TABLE, "clean"))


def test_merged_cells(case):
    case = case("merged-cells")
    assert same(case.fit("t.xlsx"), case.fit("t.csv", "clean"))


def test_a_merged_title_and_a_header_of_two_rows(project):
    sheet = (book := openpyxl.Workbook()).active
    for row in ["Trial"], ["Baseline", None, "site", "outcome"], ["age", "dose"], *TABLE.to_numpy():
        sheet.append(list(row))
    for cells in "A1:D1", "A2:B2", "C2:C3", "D2:D3":
        sheet.merge_cells(cells)
    book.save("t.xlsx")
    result = project.fit("t.xlsx")
    assert same(result, project.fit(TABLE, "clean"))
    assert result.pipeline.predictors == ["age", "dose", "site"]


def test_formulas_without_values(case):
    case = case("uncached-formula")
    assert "column 'w': it holds formulas without stored values" in case.refusal("t.xlsx")
    assert rows(case.fit("t.xlsx", drop=["w"])) == 200


def test_durations_are_days_from_any_source(case):
    case = case("excel-durations")
    table = pd.read_excel("t.xlsx", engine="openpyxl")
    name, result = table.columns[2], case.fit("t.xlsx")
    table.assign(**{name: table[name] / pd.Timedelta(days=1)}).to_csv("days.csv", index=False)
    table.to_csv("pandas.csv", index=False)
    seconds = table[name].dt.total_seconds().astype(int)
    clock = [f"{each // 3600}:{each // 60 % 60:02}:00" for each in seconds]
    table.assign(**{name: clock}).to_csv("excel.csv", index=False)
    for unit in "s", "ns":
        table.astype({name: f"timedelta64[{unit}]"}).to_parquet(f"{unit}.parquet")
    for other in "days.csv", "pandas.csv", "excel.csv", "s.parquet", "ns.parquet":
        np.testing.assert_allclose(estimates(case.fit(other, "other")), estimates(result))


def test_stray_formatting_and_a_stray_value(case):
    case = case("stray-formatting")
    book = openpyxl.load_workbook("t.xlsx")
    assert rows(case.fit("t.xlsx", target=book.active["B1"].value)) == 50
    sheet = (book := openpyxl.Workbook()).active
    sheet["A1"], sheet["XFD1048576"] = "y", " "
    book.save("far.xlsx")
    assert "as far out as XFD1048576" in case.refusal("far.xlsx")


@pytest.mark.parametrize("trained", ["t.csv", "u.csv"])
@pytest.mark.parametrize("new", ["a.csv", "b.csv", "b.parquet"])
@pytest.mark.parametrize("categorical", [[], ["smoker"]])
def test_true_is_one(case, trained, new, categorical):
    case = case("bool-drift")
    case.fit(trained, categorical=categorical)
    assert case.predict(new)["p_yes"].tolist() == pytest.approx([0.935, 0.079], abs=0.001)
    assert not case.said


def test_true_is_one_for_the_estimator_and_in_the_target(project):
    dummies = pd.get_dummies(TABLE.drop(columns="outcome"), drop_first=True)
    model = nnclass.NNClassifier("logistic").fit(dummies, TABLE["outcome"])
    assert np.array_equal(model.predict_proba(dummies), model.predict_proba(dummies.astype(float)))
    yes = TABLE["outcome"] == "yes"
    mixed = TABLE.assign(outcome=[*yes[:200], *yes[200:].astype(int)])
    assert same(project.fit(mixed), project.fit(TABLE.assign(outcome=yes), "clean"))


@pytest.mark.parametrize("table", ["t.csv", "t.xlsx", "t.parquet"])
def test_codes_with_leading_zeros_are_levels(case, table):
    case = case("codes-as-numbers")
    assert case.fit(table).test.losses.mean() == pytest.approx(0.217, abs=0.001)
    assert "leading zeros" in case.said
    assert case.fit(table, keep=["dx"]).test.losses.mean() == pytest.approx(0.696, abs=0.001)


def test_a_leading_zero_late_in_a_long_file(project, monkeypatch):
    monkeypatch.setattr("nnclass.data.io.delimited._BLOCK_CHARACTERS", 500)
    result = project.fit(TABLE.assign(site=["250.10", "250.1"] * 100 + ["042"] * 40))
    assert list(estimates(result).index[3:]) == ["site=250.1", "site=250.10"]


def test_a_column_typed_as_categories_is_levels(project):
    table = TABLE.assign(site=pd.Categorical(TABLE["site"].factorize()[0]))
    table.to_feather("t.feather")
    assert list(estimates(project.fit("t.feather")).index[3:]) == ["site=1", "site=2"]


@pytest.mark.parametrize("table", ["t.csv", "u.csv"])
def test_long_ids(case, table):
    case = case("big-ids")
    assert case.fit(table).pipeline.predictors == ["x", "z", "g"]
    assert "Left out 'user_id'" in case.said and "warning" not in case.said
    assert case.init(table)["id"] == "user_id"
    expected = ["1577134800018226901", "1577134800018226902"]
    assert list(case.predict("n.csv", "--kaggle")["user_id"]) == expected
    case.fit(table, id="user_id")
    assert list(case.predict("n.csv")["id"]) == expected


def test_ids_and_codes_stored_as_floats(case):
    case = case("parquet-float-ids")
    case.fit("t.parquet", id="id")
    assert list(case.predict("n.parquet")["id"]) == ["12345678901", "12345678908"]
    case.fit("u.parquet", categorical=["sku"])
    assert case.predict("n.csv")["p_yes"].nunique() == 2 and not case.said


def test_ids_with_zeros_and_in_an_index(project):
    result, ids = project.fit(), ["007", "NA", "1.10"]
    TABLE[:3].assign(Id=ids).to_csv("new.csv", index=False)
    lines = project.run("predict", result.folder, "new.csv", "--kaggle").stdout.splitlines()
    assert [line.split(",")[0] for line in lines] == ["Id", *ids]
    indexed = TABLE.set_axis(pd.RangeIndex(500, 980, 2, name="key"))
    indexed.to_parquet("t.parquet")
    result = project.fit("t.parquet", dataset={"id": "key"})
    for new in "t.parquet", indexed:
        assert list(nnclass.predict(result, new)["id"][:2]) == ["500", "502"]


def test_levels_are_not_dates(case):
    assert case("levels-as-dates").fit().pipeline.predictors[1:] == [
        "deprivation",
        "marital",
        "school",
    ]


def test_missing_by_column_and_never_in_the_id(case):
    case = case("missing-hits-every-column")
    columns = case.fit(id="id", missing={"pain": [99]}).run["columns"]
    assert columns["pulse"] == "number" and "missing" in columns["pain"]
    assert "5 missing" in case.fit(id="id", missing=[99]).run["columns"]["pulse"]
    assert list(case.predict("n.csv")["id"]) == ["98", "99", "100"]
    assert case.init()["missing"] == {"pain": [99]}
    assert "Did you mean 'pain'" in case.refusal(missing={"pian": [99]})
    assert "names the id" in case.refusal(id="id", missing={"id": [99]})


def test_the_region_na(case):
    case = case("na-level")
    assert "region=NA" in estimates(case.fit(categorical=["region"]))
    assert case.predict("n.csv")["p_yes"].nunique() == 2
    assert "region=NA" not in estimates(case.fit())
    assert "Read 'NA' as missing in 61 rows of 'region'" in case.said


def test_null_is_missing_in_numbers_and_text_alike(project):
    blank = TABLE.astype({"dose": object})
    blank.loc[:9, ["dose", "site"]] = None
    assert same(project.fit(blank.fillna("null")), project.fit(blank, "clean"))


def test_a_new_zero_is_no_tick(case):
    case = case("one-or-blank-zero")
    case.fit()
    one, blank, zero = case.predict("n.csv")["p_yes"]
    assert one == pytest.approx(0.957, abs=0.001) and zero == blank < 0.7
    assert "'tick' has an unseen level, in 1 row; used a blank" in case.said
    Path("n.csv").write_text("x,tick,tick2\n0,1,\n0,1,no\n")
    assert case.predict("n.csv")["p_yes"].nunique() == 1


def test_rounding_error_is_constant(case):
    case = case("rounding-constant")
    case.fit()
    assert "Left out 'k': it is constant" in case.said
    assert case.predict("n.csv")["p_yes"].nunique() == 1


def test_a_cubic_in_years_is_estimated(case):
    result = case("cubic-aliased").fit()
    cubic = result.table("coefficients").iloc[-1]
    assert cubic["term"] == "yr3"
    assert (cubic["estimate"], cubic["std_error"]) == pytest.approx((0.003293, 0.001267), abs=1e-6)
    assert result.table("fit")["log_likelihood"][0] == pytest.approx(-115.979, abs=0.001)
    assert result.train.losses.sum() == pytest.approx(115.979, abs=0.001)


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx"])
def test_a_typed_number_is_never_parsed(project, name):
    decimals = TABLE.assign(dose=[Decimal(f"{dose:.3f}") for dose in TABLE["dose"]])
    decimals.to_parquet(name) if name == "t.parquet" else TABLE.to_excel(name, index=False)
    result = project.fit(name, dataset={"thousands": ".", "decimal": ","})
    assert same(result, project.fit(TABLE, "clean"))


def test_nested_and_binary_columns(case):
    case = case("parquet-nested-column")
    clean = case.fit("d.csv", "clean")
    assert same(case.fit("t.parquet", drop=["tags"]), clean) and "tags" not in case.said
    table = pd.read_parquet("t.parquet").assign(blob=[b"\xff"] * 200, info=[{"a": 1}] * 200)
    table.to_parquet("more.parquet")
    assert same(case.fit("more.parquet"), clean)
    assert all(f"Left out '{name}'" in case.said for name in ("tags", "blob", "info"))
    config = {"dataset": {"target": "y"}, "model": LOGISTIC, "split": {"folds": 5}}
    assert same(nnclass.fit(config, data=table, plots=False), clean)


def test_percentages_and_money_are_numbers_as_shown(case):
    case = case("percent-currency")
    result, table = case.fit(), pd.read_csv("t.csv")
    shown = table.replace("[$,%]", "", regex=True).astype({"rate": float, "price": float})
    shown.to_csv("plain.csv", index=False)
    assert same(case.fit("plain.csv", "plain"), result)
    sheet = (book := openpyxl.Workbook()).active
    for row in shown.columns, *shown.assign(rate=shown["rate"] / 100).to_numpy():
        sheet.append(list(row))
    for _, rate, price, _ in sheet.iter_rows():
        rate.number_format, price.number_format = "0.0%", '"$"#,##0.00'
    book.save("t.xlsx")
    expected = case.predict("t.csv")
    assert case.predict("t.xlsx").equals(expected)
    assert same(case.fit("t.xlsx"), result)
    assert case.predict("t.csv").equals(expected)


def test_init_declares_the_missing_codes_of_stata_and_spss(case):
    case = case("stata-spss-missing")
    assert case.init()["missing"] == {"z": [".a", "."], "w": ["#NULL!"]}
    assert case.result.pipeline.predictors == ["x", "z", "g", "w"]


def test_a_top_code_makes_levels_even_where_a_fold_lacks_it(project):
    table = TABLE.assign(children=["3+", *np.resize(["0", "1", "2"], 239)])
    assert "children=3+" in estimates(project.fit(table, split={"folds": 5}))


def test_a_run_of_nines_gets_its_own_indicator(case):
    case = case("sentinel-unflagged")
    found = estimates(case.fit())
    assert found["z"] == pytest.approx(0.989, abs=0.001) and "z=-999" in found
    assert "'z' repeats -999" in case.said
    assert estimates(case.fit(keep=["z"]))["z"] == pytest.approx(-0.00002, abs=0.00001)


@pytest.mark.parametrize(
    ("codes", "expected"), [([99], []), ([999], ["999"]), ([-9, 999, 9999], ["-9", "999", "9999"])]
)
def test_nines_among_ages(project, codes, expected):
    table = TABLE.assign(age=[*np.resize(codes, 30), *TABLE["age"][30:]])
    terms = estimates(project.fit(table, dataset={"transform": {"age": "log"}})).index
    assert [term[4:] for term in terms if term.startswith("age=")] == expected


def test_codes_that_are_mostly_digits(project):
    table = TABLE.assign(ward=np.resize(["12", "7", "4D", "31"], 240))
    assert "`categorical: ['ward']`" in project.refusal(table)
    project.run("init", "run.csv", "--target", "outcome")
    assert re.search("ward +4 levels", project.run("check", "configs/run.yaml").stdout)


def test_an_unused_column_cannot_fail_a_run(project):
    table = pd.concat([TABLE.assign(odd=[1, "<2"] * 120), TABLE[["age"]], TABLE[["age"]]], axis=1)
    table = table.set_axis([*TABLE, "odd", "twin", "twin"], axis=1)
    result = project.fit(table, dataset={"predictors": ["age", "dose", "site"]})
    assert same(result, project.fit(TABLE, "clean"))
    assert len(nnclass.predict(result, "run.csv")) == 240
    assert "cannot be both" in project.refusal(name="a", dataset={"predictors": ["age", "outcome"]})
    assert "both name 'age'" in project.refusal(
        name="a", dataset={"predictors": "age", "drop": "age"}
    )


def test_one_run_reports_every_problem(project):
    table = TABLE.astype(object).assign(side=["train"] * 200 + ["test"] * 40, height=170.5)
    table.loc[::2, "height"] = 160
    table = table.astype(object)
    table.loc[3, "age"], table.loc[4, "age"], table.loc[230, "dose"] = "old", "?", "<0.5"
    table.loc[5, "site"], table.loc[6, "height"] = "oslo", 0
    options = {"split": {"column": "side"}, "dataset": {"transform": {"height": "log"}}}
    causes = ["'old' is not a number", "'?'", "'<0.5'", "letter case", "log of 0"]
    assert all(cause in project.refusal(table, **options) for cause in causes)
    table.loc[7, "outcome"], options["dataset"]["drop"] = "maybe", ["weight"]
    message = project.refusal(table, **options)
    assert all(cause in message for cause in [*causes, "'maybe' has 1 row", "no column 'weight'"])
    assert "6 problems" in message


def test_typed_dates_and_times(project):
    days = pd.date_range("2020-01-01", periods=240)
    table = TABLE.assign(seen=days, at=[dt.time(row % 24, 30) for row in range(240)])
    table.to_parquet("t.parquet")
    columns = project.fit("t.parquet").run["columns"]
    assert "dates" in columns["seen"] and columns["at"] == "number in days"
