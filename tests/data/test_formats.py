"""Any format trains the same model, and gets the same answers from it."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlwt

import nnclass
from tests.helpers import LOGISTIC, NETWORK, ROOT, patients, shares

AWKWARD = ["dose (mg)", "naïve, or not", "a;b", "2020", "on", " padded ", "=1+1", "体重"]


def random_table(random, awkward):
    rows = int(random.integers(80, 140))

    def sometimes_blank(values):
        return pd.Series(values).mask(random.random(rows) < random.choice([0, 0.15]))

    columns = {
        "amount": sometimes_blank(
            random.normal(size=rows).round(4) * 10.0 ** random.integers(-3, 7)
        ),
        "count": sometimes_blank(pd.array(random.poisson(3, rows), "Int64")),
        "flag": sometimes_blank(pd.array(random.random(rows) < 0.4, "boolean")),
        "code": sometimes_blank(random.choice(["042", "0042", "42", "007"], rows)),
        "region": sometimes_blank(
            pd.Categorical(random.choice(["Sud, Est", "Île", 'a "b"'], rows))
        ),
        "stay": sometimes_blank(pd.to_timedelta(random.integers(1, 5000, rows), unit="min")),
    }
    names = random.permutation(AWKWARD)[: len(columns)] if awkward else columns
    table = pd.DataFrame(dict(zip(map(str, names), columns.values(), strict=True)))
    ids = 1_577_134_800_018_226_901 + random.permutation(rows)
    return table.assign(key=ids, y=random.choice(["no", "yes"], rows))


def for_floats_only(table):
    """These formats have no 64-bit integers, so such ids are saved as text."""
    return table.astype({"key": str})


def with_plain_types(table, ticks_in_a_day):
    table = for_floats_only(table)
    for name, series in table.items():
        if series.dtype.kind == "m":
            table[name] = series.dt.total_seconds() * ticks_in_a_day / 86400
        elif series.dtype.kind in "ib":
            table[name] = series.astype(float)
        elif series.dtype.kind != "f":
            table[name] = series.astype(object).fillna("")
    return table


def write_xls(table, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    clock = xlwt.easyxf(num_format_str="[h]:mm:ss")
    for column, (name, series) in enumerate(for_floats_only(table).items()):
        sheet.write(0, column, name)
        for row, cell in series.astype(object).dropna().items():
            if isinstance(cell, pd.Timedelta):
                sheet.write(row + 1, column, cell.total_seconds() / 86400, clock)
            else:
                sheet.write(row + 1, column, cell)
    book.save(path)


def write_labelled(write, ticks_in_a_day, clock):
    def save(table, path):
        coded = table.assign(region=table["region"].cat.codes.mask(table["region"].isna()))
        labels = {"region": dict(enumerate(table["region"].cat.categories))}
        plain = with_plain_types(coded, ticks_in_a_day)
        write(plain, path, variable_value_labels=labels, variable_format={"stay": clock})

    return save


def in_days(table):
    days = {name: table[name] / pd.Timedelta(days=1) for name in table.select_dtypes("timedelta")}
    return for_floats_only(table).assign(**days)


WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "tsv.gz": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "parquet": lambda table, path: table.set_index("key").to_parquet(path),
    "feather": pd.DataFrame.to_feather,
    "xlsx": lambda table, path: (
        in_days(table).rename(columns={"=1+1": "'=1+1"}).to_excel(path, index=False)
    ),
    "ods": lambda table, path: (
        in_days(table).rename(columns={"=1+1": "'=1+1"}).to_excel(path, index=False)
    ),
    "xls": write_xls,
}
PLAIN_NAMES_ONLY = {
    "sav": write_labelled(pyreadstat.write_sav, 86400, "TIME10"),
    "dta": write_labelled(pyreadstat.write_dta, 86400e3, "%tcHH:MM:SS"),
    "xpt": lambda table, path: pyreadstat.write_xport(
        with_plain_types(table, 86400), path, variable_format={"stay": "TIME10"}
    ),
}


@pytest.mark.filterwarnings("error:'.* (has|is) ")
@pytest.mark.parametrize("seed", range(6))
def test_train_on_any_format_and_predict_from_any_other(project, seed):
    awkward = seed % 2
    table = random_table(np.random.default_rng(seed), awkward)
    sources = [table]
    for suffix, write in (WRITERS if awkward else WRITERS | PLAIN_NAMES_ONLY).items():
        write(table, f"t.{suffix}")
        sources.append(f"t.{suffix}")
    expected = None
    for source in sources:
        dataset = {"kind": "table", "target": "y", "id": "key"}
        config = {
            "dataset": dataset,
            "model": NETWORK if seed % 3 else LOGISTIC,
            "split": {"folds": 2},
        }
        dataset |= {"path": source} if isinstance(source, str) else {}
        result = nnclass.fit(config, data=None if "path" in dataset else source, plots=False)
        assert len(result.pipeline.predictors) == 6
        expected = result.train.probabilities if expected is None else expected
        for new in sources:
            predictions = nnclass.predict(result, new)
            assert list(predictions["id"]) == list(map(str, table["key"]))
            np.testing.assert_allclose(shares(predictions), expected, atol=1e-6)


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_are_levels_and_declared_codes_are_missing(project, suffix):
    clean = patients()
    sites = {1: "Oslo", 2: "Genève", 3: "Leeds"}
    coded = clean.assign(
        site=clean["site"].map({name: code for code, name in sites.items()}),
        outcome=(clean["outcome"] == "no").astype(int),
    )
    labels = {"site": sites, "outcome": {0: "yes", 1: "no"}, "age": {79: "79 or more"}}
    if suffix == "dta":
        declared = {"missing_user_values": {"dose": ["a"]}}
        stored = ["a"] * 9
    else:
        declared = {"missing_ranges": {"dose": [8]}}
        stored = [8.0] * 9
    write = getattr(pyreadstat, f"write_{suffix}")
    with_missing_codes = coded.assign(dose=[*stored, *clean["dose"][9:]])
    write(with_missing_codes, f"t.{suffix}", variable_value_labels=labels, **declared)
    result = project.fit(f"t.{suffix}", split={"folds": 2})
    assert result.classes == ["yes", "no"]
    terms = ["age", "dose", "dose=(missing)", "site=Genève", "site=Leeds"]
    assert list(result.table("equation")["term"][1:]) == terms
    blanked = clean.assign(dose=clean["dose"].mask(clean.index < 9))
    from_text = project.fit(blanked, "text", split={"folds": 2})
    np.testing.assert_allclose(result.train.probabilities[:, ::-1], from_text.train.probabilities)
    assert np.array_equal(*(shares(nnclass.predict(result, new)) for new in (coded, clean)))
    from_codes = project.fit(coded, "codes", dataset={"categorical": ["site"]})
    by_file, by_frame = (shares(nnclass.predict(from_codes, new)) for new in (f"t.{suffix}", coded))
    assert np.array_equal(by_file[9:], by_frame[9:])


@pytest.mark.parametrize("name", ["merged.ods", "merged.xls", "labelled.sas7bdat"])
def test_files_that_other_programs_wrote(project, name):
    """From cases/merged-cells, by LibreOffice, and by haven with a catalog from ReadStat."""
    folder = ROOT / "tests/cases/merged-cells"
    result = project.fit(str(folder / name), name, dataset={"target": "y"})
    clean = project.fit(str(folder / "t.csv"), "t.csv", dataset={"target": "y"})
    assert result.read("predictions.csv") == clean.read("predictions.csv")


@pytest.mark.parametrize("suffix", [*WRITERS, *PLAIN_NAMES_ONLY, "sas7bdat", "xlsb"][2:])
def test_a_file_that_is_not_what_its_name_says(project, suffix):
    patients().to_csv(f"t.{suffix}")
    assert f"t.{suffix}: cannot read this table" in project.refusal(f"t.{suffix}")


def test_labels_that_are_numbers_are_never_taken_for_their_codes(project):
    table = patients().assign(age=lambda rows: rows["age"] // 20 - 1)
    labels = {"age": {1: "0", 2: "1", 3: "2"}}
    pyreadstat.write_dta(table.assign(age=table["age"] + 1), "t.dta", variable_value_labels=labels)
    result = project.fit(table)
    assert nnclass.predict(result, "t.dta").equals(nnclass.predict(result, "run.csv"))


def test_declared_codes_and_labels_follow_the_model_to_other_files(project):
    table = patients().assign(outcome=lambda rows: (rows["outcome"] == "yes").astype(int))
    table.loc[:19, "age"] = 98
    table.loc[20:29, "outcome"] = 9
    options = {"variable_value_labels": {"outcome": {0: "No", 1: "Yes", 9: "Refused"}}}
    pyreadstat.write_sav(table, "t.sav", missing_ranges={"age": [{"lo": 97, "hi": 99}]}, **options)
    table[30:].to_csv("test.csv", index=False)
    result = project.fit("t.sav", dataset={"missing": ["Refused"]}, split={"test_path": "test.csv"})
    assert result.classes == ["No", "Yes"]
    assert nnclass.predict(result, table).equals(nnclass.predict(result, "t.sav"))


def test_single_precision_keeps_codes_and_levels(project):
    table = patients().assign(age=np.resize([0.1, 0.3], 240))
    table.loc[:9, "dose"] = 77.7
    table.astype({"age": "float32", "dose": "float32"}).to_stata(
        "t.dta", write_index=False, version=118
    )
    columns = project.fit("t.dta", dataset={"categorical": "age", "missing": {"dose": 77.7}}).run[
        "columns"
    ]
    assert "'0.1', '0.3'" in columns["age"] and "missing" in columns["dose"]


def test_typed_cells_match_levels_that_were_text(project):
    table = patients().assign(site=np.resize(["08:00", "12:30"], 240))
    typed = table.assign(site=pd.to_timedelta(table["site"] + ":00"))
    result = project.fit(table)
    assert nnclass.predict(result, typed).equals(nnclass.predict(result, table))
