"""Which rows and columns are data, and what each answer is called."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import write_table

import nnkit
from nnkit.predictions import predictions
from nnkit.sources import load_data

HEADER = ["a", "b", "label"]


def read(source, **options):
    return load_data(source, nnkit.Registry(), options)


def text(content):
    Path("new.csv").write_bytes(content.encode())
    return "new.csv"


def rows(count=60):
    values = np.random.default_rng(0).uniform(1, 9, (count, 2)).round(2).tolist()
    return [[a, b, "high" if a > 5 else "low"] for a, b in values]


def numbered(name, numbers):
    body = ([n, *row] for n, row in zip(numbers, rows(len(numbers)), strict=True))
    return write_table("t.csv", [[name, *HEADER], *body])


def workbook(table, change=None):
    book = openpyxl.Workbook()
    for row in table:
        book.active.append(row)
    if change:
        change(book.active)
    book.save("t.xlsx")
    return "t.xlsx"


@pytest.fixture
def model():
    return nnkit.train(write_table("t.csv", [HEADER, *rows()]), epochs=1)


SHUFFLED = np.random.default_rng(0).permutation(1000)


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("X", range(60)),
        ("No", range(1, 7)),
        ("Unnamed: 0.1", range(4)),
        ("", [7, 90, 3, 412]),
        ("case", range(5000, 4970, -1)),
        ("case", SHUFFLED),
        ("case", SHUFFLED[:200]),
    ],
)
def test_row_numbers_are_left_out(name, numbers):
    assert read(numbered(name, numbers)).columns == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("hours", range(1, 11)),
        ("age", [23, 45, 31, 52, 38, 27, 61, 19, 44, 35, 29, 57]),
        ("mass", SHUFFLED[:60]),
        ("year", range(1960, 2020)),
        ("dose", range(0, 300, 5)),
        ("age", np.random.default_rng(0).integers(18, 80, 60)),
    ],
)
def test_measurements_stay(name, numbers):
    assert read(numbered(name, numbers)).columns == [name, "a", "b"]


def test_row_numbers_in_other_tables():
    body = [[i, 100 - i, *row] for i, row in enumerate(rows())]
    assert read(write_table("t.csv", body + body[:9])).columns == ["column 3", "column 4"]
    assert read(numbered("n", range(60)), numbers="n").columns == ["n", "a", "b"]
    assert read(numbered("n", range(60)), drop="a,b").columns == ["n"]


@pytest.mark.parametrize(
    ("content", "count"),
    [
        ("a,b\n1,2\n,\n3,4\n", 3),
        ("a,b\n,\n1,2\n\n3,4\n\n\n", 3),
        (",\n1,2\n3,4\n", 3),
        ("a,b\n1,2\nNA,NA\n,\n,\n", 2),
        ("a,b\n1,2\na,b\n3,4\n", 2),
        ("note,a,b\nGood,1,2\nPoor,3,4\nAverage,2,3\n", 3),
    ],
)
def test_each_row_has_an_answer_under_its_number(model, content, count):
    assert predictions(model, text(content)).ids == [str(i + 1) for i in range(count)]


def test_empty_cells_of_a_single_column():
    model = nnkit.train(write_table("t.csv", [HEADER, *rows()]), drop="b", epochs=1)
    np.testing.assert_array_equal(model.read(text("a\n1\n\n3\n\n\n")).x, [[1], [np.nan], [3]])
    np.testing.assert_array_equal(model.read(text('a\n1\n""\n')).x, [[1], [np.nan]])
    np.testing.assert_array_equal(model.read(text("a\r\r\n1\r\r\n3\r\r\n")).x, [[1], [3]])


@pytest.mark.parametrize(
    ("last", "count"),
    [(["Average", 9, "y"], 4), (["Average", 2, "y"], 3), (["Total", 1, ""], 3)],
)
def test_a_total_is_told_from_a_rating(last, count):
    table = [["rating", "a", "label"], ["Good", 1, "x"], ["Poor", 2, "y"], ["Good", 3, "x"], last]
    assert len(read(write_table("t.csv", table)).x) == count


@pytest.mark.parametrize("odd", ["1.10", "12E3", "00042", "NA", "12345678901234567890", "1.0"])
@pytest.mark.parametrize("before", [0, 5000])
def test_ids_come_out_as_written(model, odd, before):
    ids = [*map(str, range(before)), odd, "7"]
    file = write_table("new.csv", [["id", "a", "b"], *([i, 1, 2] for i in ids)])
    assert predictions(model, file).ids == ids


def test_ids_in_a_workbook(model):
    def pad(sheet):
        sheet["A2"].number_format = "00000"

    table = [["id", "a", "b"], *([i, 1, 2] for i in (42, "1.10", "NA", 7, 2.5))]
    assert predictions(model, workbook(table, pad)).ids == ["00042", "1.10", "NA", "7", "2.5"]


@pytest.mark.parametrize("name", ["", "No", "Unnamed: 0", "case"])
def test_a_real_id_wins_over_row_numbers(name):
    model = nnkit.train(numbered(name, range(60)), epochs=1)
    assert predictions(model, text(f"{name},a,b\n8,1,2\n9,1,2\n")).ids == ["8", "9"]
    assert predictions(model, text(f"{name},id,a,b\n8,p,1,2\n9,q,1,2\n")).ids == ["p", "q"]


def test_wide_tables_keep_their_precision_and_rows():
    header = [*(f"c{i}" for i in range(250)), "target"]
    body = [[*[i % 2] * 249, 0.123456789 + i, 1234567.891 + i] for i in range(4)]
    data = read(write_table("t.csv", [header, *body]))
    np.testing.assert_allclose(data.x[0, -1], 0.123456789, rtol=1e-14)
    np.testing.assert_allclose(data.y[0], 1234567.891, rtol=1e-14)
    model = nnkit.train("t.csv", epochs=1)
    assert len(model.predict(write_table("t.csv", [header, body[0], [""] * 251, body[1]]))) == 3


@pytest.mark.parametrize(
    "top",
    [
        [HEADER, ["cm", "cm", ""]],
        [HEADER, ["width", "height", "kind"]],
        [["X1", "X2", "Y"], HEADER],
        [HEADER, ["c", "c", "d"], ["", "", "class"]],
        [HEADER, ["continuous", "continuous", "high low"], ["", "", "class"]],
    ],
)
def test_further_header_rows_are_skipped(top):
    data = read(write_table("t.csv", [*top, *rows()]), target="label")
    assert (data.columns, data.classes) == (["a", "b"], ["high", "low"])
    assert data.x.tolist() == [row[:2] for row in rows()]


def test_a_repeated_header_is_skipped():
    body = rows(6000)
    data = read(write_table("t.csv", [HEADER, *body[:5000], HEADER, *body[5000:]]))
    assert (data.x.tolist(), data.classes) == ([row[:2] for row in body], ["high", "low"])


def test_arff_is_named():
    top = [["% a note"]] * 60 + [["@relation r"], ["@attribute a numeric"], ["@DATA"]]
    file = write_table("t.arff", top + rows())
    with pytest.raises(nnkit.NnkitError, match=r"ARFF.*--skip-rows 63"):
        read(file)
    assert len(nnkit.train(file, skip_rows=63, epochs=1).predict(file)) == 60


def test_a_hidden_sheet_is_read_only_when_asked_for():
    def add_hidden(sheet):
        hidden = sheet.parent.create_sheet("Old")
        hidden.sheet_state = "hidden"
        for row in [["p", "q", "label"], *rows(900)]:
            hidden.append(row)

    file = workbook([HEADER, *rows()], add_hidden)
    assert (read(file).columns, read(file, sheet="old").columns) == (["a", "b"], ["p", "q"])


def test_merged_cells_have_their_value():
    def merge(sheet):
        for area in ("A1:C1", "C3:C4", "A5:B5"):
            sheet.merge_cells(area)

    data = read(workbook([["Title"], HEADER, [1, 2, "x"], [3, 4], [5, None, "y"]], merge))
    assert (data.x.tolist(), data.y.tolist()) == ([[1, 2], [3, 4], [5, 5]], [0, 0, 1])


@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize(
    ("cell", "words"), [("=1+1", "formula has no stored value"), ("#REF!", "'#REF!' is a spread")]
)
def test_cells_without_a_value_name_the_cause(place, cell, words):
    body = rows()
    body[7][place] = cell
    with pytest.raises(nnkit.NnkitError, match=f"row 9, column '{HEADER[place]}'.*{words}"):
        read(workbook([HEADER, *body]))
    for row in body:
        row[place] = cell
    with pytest.raises(nnkit.NnkitError, match=words):
        read(workbook([HEADER, *body]))


def test_identity_ignores_the_order_of_rows_and_columns():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.permutation(200) % 2 for name in "pqr"})
    frame = frame.assign(s=rng.choice(["u", "v"], 200), label=rng.choice(["x", "y"], 200))
    np.testing.assert_array_equal(read(frame).identity, read(frame.iloc[::-1, ::-1]).identity[::-1])
