"""What cells mean, in training and in the files that a model reads later."""

import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import new_run, write_table

import nnkit
from nnkit.sources import load_data


def read(source, **options):
    return load_data(source, nnkit.Registry(), options)


def text(content):
    Path("new.csv").write_text(content, "utf-8")
    return "new.csv"


def inputs(cells, name="t.csv"):
    body = ([cell, i % 7, "xy"[i % 2]] for i, cell in enumerate(cells))
    return write_table(name, [["a", "b", "label"], *body], ";")


def labels(cells, name="t.csv"):
    return write_table(name, [["a", "label"], *([i % 7, c] for i, c in enumerate(cells))], ";")


def train(source, **options):
    return nnkit.train(source, epochs=1, hidden=4, **options)


def test_long_columns_are_judged_as_short_ones_are():
    rows, rng = 24_000, np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "stamp": pd.date_range("2020", periods=rows, freq="min").strftime("%d.%m.%Y %H:%M"),
            "comment": [f"note {i}" for i in range(rows)],
            "shop": [f"shop {i}" for i in rng.integers(9000, size=rows)],
            "price": [f"${price:.2f}" for price in rng.lognormal(7, 1, rows)],
            "label": rng.choice(["a", "b"], rows),
        }
    )
    data = read(frame)
    assert (data.columns, data.details["kinds"]) == (["shop", "price"], ["category", "number"])
    assert any("stamp (dates), comment (free text)" in note for note in data.notes)


def test_a_model_remembers_a_stated_decimal_mark():
    train(inputs(["7.804", "950", "1.200"] * 9), decimal=",", save="m.json")
    model, new = nnkit.load("m.json"), inputs(["8.500", "1.200"], "new.csv")
    assert model.read(new).x[:, 0].tolist() == [8500, 1200]
    assert new_run("t.csv", {"from_": "m.json"}).data.x[0, 0] == 7804
    assert model.read(text("id;a;b\n1.10;8.500;3\n")).x.tolist() == [[8500, 3]]
    assert model.read(text("a,b\n8.500,3.5\n")).x.tolist() == [[8.5, 3.5]]
    assert model.read(inputs(["8.500"] * 5000 + ["7.25"], "new.csv")).x[0, 0] == 8.5
    with pytest.raises(nnkit.NnkitError, match="--decimal"):
        model.read(text("a,b\n8.500,3\n"))
    other = inputs(["8.500", "7.25"], "new.csv")
    assert new_run("t.csv", {"decimal": ",", "test": other}).rows.test.data.x[0, 0] == 8.5


def test_a_model_remembers_the_mark_that_its_table_showed():
    model = train(inputs(["7,8", "1,25"] * 9), drop="b")
    assert model.read(text("a;b\n1,234;1\n")).x.tolist() == [[1.234]]
    assert model.read(text("a\n1,5\n2,5\n")).x.tolist() == [[1.5], [2.5]]
    with pytest.raises(nnkit.NnkitError, match="--decimal"):
        model.read(text("a;b\n8.500;1\n"))


def test_a_model_remembers_the_order_of_dates():
    model = train(inputs(["13/01/2024", "02/03/2024"] * 9), dates="a")
    assert np.diff(model.read(inputs(["01/02/2024", "02/02/2024"])).x["a"]) == [1]
    with pytest.raises(nnkit.NnkitError, match=r"order dmy.*--date-order"):
        model.read(inputs(["01/13/2024"]))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$5,100.00", "-$3.50", "$-2", "($1,000.00)"], [5100, -3.5, -2, -1000]),
        (["₹5,109", "₹1,23,456", "₹80"], [5109, 123456, 80]),
        (["1.234,50 €", "7,25 €"], [1234.5, 7.25]),
        (["51%", "-2.5 %", "NA"], [51, -2.5, np.nan]),
        (["5.1 kg", "6kg", "0"], [5.1, 6, 0]),
        (["51 km/h", "8 km/h"], [51, 8]),
        (["-3 °C", "21.5°C"], [-3, 21.5]),
        (["1,234.5", "2,000", "7"], [1234.5, 2000, 7]),
    ],
)
def test_amounts_are_numbers(cells, numbers):
    model = train(inputs(cells * 9))
    np.testing.assert_array_equal(read("t.csv").x[: len(cells), 0], numbers)
    np.testing.assert_array_equal(model.read(inputs(cells)).x[:, 0], numbers)


def test_an_amount_as_the_target():
    data = read(text("a,label\n" + "1.5,10 kg\n2.5,20 kg\n" * 9))
    assert (data.classes, data.y[:2, 0].tolist()) == (None, [10, 20])
    data = read(labels(f"${1000 + 7 * i:,}.50" for i in range(40)))
    assert (data.classes, data.y[1, 0]) == (None, 1007.5)
    assert train("t.csv").evaluate(labels(["$3.00", "$4.00"])).data.y.tolist() == [[3], [4]]


@pytest.mark.parametrize(
    "cells",
    [["A1", "A2"], ["1st", "2nd", "3rd"], ["4th", "5th"], ["3G", "4G"], ["1 day", "1 week"]],
)
def test_codes_stay_categories(cells):
    assert read(inputs(cells * 9)).details["kinds"] == ["category", "number"]


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["5.1 kg", "6.2 kg", "300 g"] * 9, "'300 g' has the unit g, but the column is in kg"),
        ([f"{i} kg" for i in range(12)] + ["300 g"], "'300 g' has the unit g"),
        (["$5", "$6", "€7"] * 9, "'€7' has the unit €"),
        (["5.1 kg", "6.2 kg", "300"] * 9, "'300' has no unit"),
        (["955 €", "870 €", "1.046 €"] * 9, "--decimal"),
        (["5.1 kg", "6.2 kg"] * 2500 + ["heavy"], "row 5002.*'heavy' is not a number"),
    ],
)
def test_mixed_units_name_the_cause(cells, words):
    with pytest.raises(nnkit.NnkitError, match=words):
        read(inputs(cells))


@pytest.mark.parametrize(
    ("trained", "new", "words"),
    [(" kg", "5 lb", "unit lb.*in kg"), ("", "5 kg", "plain numbers"), ("%", "0.51", "or 51%")],
)
def test_another_unit_than_in_training_is_refused(trained, new, words):
    model = train(inputs([f"5.1{trained}", f"6.2{trained}"] * 9))
    assert model.read(inputs(["7"])).x[0, 0] == 7
    with pytest.raises(nnkit.NnkitError, match=words):
        model.read(inputs([new]))


@pytest.mark.parametrize(("usual", "odd"), [("1.1", "1.10"), ("7", "007"), ("12000", "12E3")])
@pytest.mark.parametrize("before", [5, 5000])
def test_distinct_codes_never_merge(usual, odd, before):
    cells = [usual, "2"] * before + [odd, "2.0"]
    assert set(read(labels(cells), task="classification").classes) == {usual, odd, "2"}
    assert set(read(inputs(cells), categories="a").x["a"]) == {usual, odd, "2"}


def test_a_code_that_lost_its_zeros_matches_but_not_the_reverse():
    model = train(inputs(["007", "8"] * 9), categories="a")
    assert list(model.read(inputs(["7", "008", "8.0"])).x["a"]) == ["007", "008", "8"]


@pytest.mark.parametrize(
    ("cells", "options", "classes"),
    [
        (["AS", "EU", "NA", ""], {}, ["AS", "EU", "NA"]),
        (["AS", "EU", "NA"], {"missing": "NA"}, ["AS", "EU"]),
        (["YES", "NO", "NA"], {}, ["NO", "YES"]),
        (["Asia", "Europe", "NA"], {}, ["Asia", "Europe"]),
        (["Asia", "Europe", "NA"], {"categories": "label"}, ["Asia", "Europe", "NA"]),
        (["0", "1", "NA"], {}, [0, 1]),
    ],
)
def test_na_as_a_class(cells, options, classes):
    model = train(labels(cells * 9), **options)
    assert model.classes == classes
    new = model.read(labels(["NA", cells[0]]), needs_targets=True)
    assert len(new.y) == 1 + ("NA" in classes)


def test_na_as_a_category():
    model = train(inputs(["DE", "NA", "FR", ""] * 9))
    new = model.read(inputs(["NA", "NA"]), needs_targets=True)
    assert model.transforms[0].apply(new.x)[0, :4].tolist() == [0, 0, 1, 0]


BOOLEANS = [("True", "False"), ("TRUE", "FALSE"), ("1", "0"), ("1.0", "0.0"), ("yes", "no"), "YN"]


@pytest.mark.parametrize("trained", BOOLEANS)
def test_booleans_match_in_any_spelling(trained):
    model, labelled = train(inputs([*trained] * 9)), train(labels([*trained] * 9))
    wanted = model.probabilities(inputs(trained))
    for new in BOOLEANS:
        np.testing.assert_array_equal(model.probabilities(inputs(new)), wanted)
        data = labelled.read(labels(new), needs_targets=True)
        assert (data.classes, data.y.tolist()) == (labelled.classes, [1, 0])
    np.testing.assert_array_equal(model.probabilities({"a": [True, False], "b": [0, 1]}), wanted)


def test_booleans_are_merged_within_a_column_but_letters_are_not():
    assert read(inputs(["True", "1", "no", "FALSE", "0"] * 9)).x["a"].nunique() == 2
    assert read(inputs(["y", "t", "n", "f"] * 9)).x["a"].nunique() == 4
    with pytest.raises(nnkit.NnkitError, match="'yes' is not a number"):
        train(inputs(["0", "5"] * 9)).read(inputs(["yes"]))


def test_a_pandas_category_stays_one():
    x = pd.DataFrame({"zone": pd.Categorical([10, 20, 30] * 10), "b": np.arange(30) / 7})
    y = pd.Series([0.5, 1.5] * 15, dtype="category", name="label")
    for data in (read((x, y)), read(x.assign(label=y))):
        assert (data.details["kinds"], data.classes) == (["category", "number"], [0.5, 1.5])


def test_the_inputs_do_not_depend_on_the_split_or_the_order_of_rows():
    table = pd.read_csv(inputs(["red", "blue"] * 15 + ["rare", ""]), sep=";")
    table["b"] = np.arange(32) / 7
    models = [train(table[::step], seed=seed) for seed in range(8) for step in (1, -1)]
    wanted = [f"1 if a is {key}, else 0" for key in ("blue", "rare", "red", "(missing)")]
    assert all(model.transforms[0].describe() == [*wanted, "b"] for model in models)
    model = next(m for m in models if 30 in m.score.rows)
    rare, new = ({"a": [cell], "b": [1]} for cell in ("rare", "green"))
    assert "unseen in training (rare)" in model.check(model.read(rare).x)[0]
    assert model.transforms[0].apply(model.read(rare).x).tolist() == [[0, 0, 0, 0, 1]]
    assert "unseen in training (green)" in model.check(model.read(new).x)[0]
    assert "a: the column is empty" in model.check(model.read(inputs(["", ""])).x)[0]


def test_a_model_of_version_0_1_keeps_its_keys_and_identity():
    model = train(inputs(["7", "1.1", "DE"] * 9), categories="a")
    for key in ("categories", "units", "binary", "shown_decimal", "separator"):
        del model.schema.details[key]
    data = model.read(inputs(["007", "1.10", "NA"]), needs_targets=True)
    hashes = [zlib.crc32(b"7") >> 8, zlib.crc32(b"1.1") >> 8, -1.2345e30]
    np.testing.assert_array_equal(data.identity[:, 1], np.float32(hashes))
    assert list(data.x["a"][:2]) == ["7", "1.1"]
