import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import animals, blobs, digits, same_weights, write_idx, write_table

import nnkit
from nnkit.sources import load_data


def read(source, **options):
    return load_data(source, nnkit.Registry(), options)


def text(content):
    Path("t.csv").write_text(content, "utf-8")
    return "t.csv"


def changed(table, row, column, cell):
    table[row][column] = cell
    return write_table("t.csv", table)


def workbook(table):
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame([["Read me"]]).to_excel(book, sheet_name="notes", header=False, index=False)
        pd.read_csv(write_table("t.csv", table)).to_excel(
            book, sheet_name="data", index=False, startrow=2
        )
    return "t.xlsx"


def packed(table):
    Path("t.csv.gz").write_bytes(gzip.compress(write_table("t.csv", table).read_bytes()))
    return "t.csv.gz"


def each_cell(table, change):
    return [[change(cell) for cell in row] for row in table]


FORMS = {
    "tabs": lambda t: write_table("t.tsv", t, "\t"),
    "decimal commas": lambda t: write_table(
        "t.csv", each_cell(t, lambda c: c.replace(".", ",")), ";"
    ),
    "spaces": lambda t: write_table(
        "t.txt", each_cell(t, lambda c: f'"{c}"' if " " in c else c), "   "
    ),
    "quotes": lambda t: write_table("t.csv", each_cell(t, lambda c: f'"{c}"'), ", "),
    "crlf": lambda t: write_table("t.csv", t, end="\r\n"),
    "cr": lambda t: write_table("t.csv", t, end="\r"),
    "bom": lambda t: write_table("t.csv", t, encoding="utf-8-sig"),
    "utf-16": lambda t: write_table("t.csv", t, "\t", encoding="utf-16"),
    "cp1252": lambda t: write_table("t.csv", t, encoding="cp1252"),
    "title": lambda t: write_table("t.csv", [["Animals, 2024"], [], ["Made by", "us"], *t]),
    "padded title": lambda t: write_table("t.csv", [["Animals", *[""] * 7], [""] * 8, *t]),
    "empty rows": lambda t: write_table("t.csv", [*t[:5], [], [" "], *t[5:], [""] * 8]),
    "empty columns": lambda t: write_table("t.csv", [[*row, "", ""] for row in t]),
    "total": lambda t: write_table("t.csv", [*t, ["Total", "", "1", "2", "", "", "", ""]]),
    "other missing values": lambda t: write_table(
        "t.csv", each_cell(t, lambda c: "?" if c == "NA" else c)
    ),
    "capitals": lambda t: write_table("t.csv", [[name.upper() for name in t[0]], *t[1:]]),
    "gzip": packed,
    "xlsx": workbook,
    "DataFrame": lambda t: pd.read_csv(write_table("t.csv", t)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_files_model(form, table):
    clean, other = (
        nnkit.train(source, target="kind", epochs=2, hidden=8)
        for source in (table, FORMS[form](animals()))
    )
    assert other.classes == ["cat", "dog", "émeu"]
    assert same_weights(clean, other)


def test_the_order_of_columns_does_not_change_the_split(table):
    turned = write_table("t.csv", [row[::-1] for row in animals()])
    first, second = (nnkit.train(source, target="kind", epochs=3) for source in (table, turned))
    assert first.score.rows.tolist() == second.score.rows.tolist()


def test_gbk():
    rows = [["长度", "类别"], *([i, ["北京大学", "上海交通"][i % 2]] for i in range(20))]
    assert read(write_table("t.csv", rows, encoding="gbk"), target="类别").classes == [
        "上海交通",
        "北京大学",
    ]


def test_it_says_what_it_decided(table):
    data = read(table, target="2")
    assert data.columns == ["length", "mass", "island"]
    assert "AnimalId (id), name (free text), seen (dates), planet (constant)" in " ".join(
        data.notes
    )
    assert np.array_equal(data.x["length"], pd.read_csv(table)["length"], equal_nan=True)


def test_each_decision_has_a_flag(table):
    data = read(
        table, target="kind", drop="mass", numbers="AnimalId", categories="length", dates="seen"
    )
    assert dict(zip(data.columns, data.details["kinds"], strict=True)) == {
        "AnimalId": "number",
        "length": "category",
        "island": "category",
        "seen": "date",
    }
    assert data.x["seen"][1] == (pd.Timestamp("2024-02-02") - pd.Timestamp(0)).days
    assert nnkit.train(table, target="kind", dates="seen", epochs=1).network.in_shape == (11,)
    assert read(text("1,2\n3,4\n5,6\n"), has_header=True, target="last").columns == ["1"]
    assert len(read(text("1,2\n3,4\n5,6\n"), skip_rows=1, target="last").x) == 2


def test_an_ambiguous_date_is_not_guessed():
    file = text("when,label\n01/02/2024,a\n03/04/2024,b\n")
    with pytest.raises(nnkit.NnkitError, match=r"row 2.*--date-order"):
        read(file, dates="when")
    assert np.diff(read(file, dates="when", date_order="mdy").x["when"]) == [62]


@pytest.mark.parametrize("day", ["%Y-%m-%d", "%d/%m/%y", "%m/%d/%Y", "%d-%b-%y", "%b %d, %y"])
@pytest.mark.parametrize(
    ("clock", "hours"),
    [("T%H:%M:%S", 0), (" %I:%M:%S %p", 0), (" %H.%M.%S", 0), (" at %H:%M:%S+02:00", 2)],
)
def test_time_stamps_in_any_spelling(day, clock, hours):
    seconds = np.random.default_rng(0).integers(-19 * 365 * 86400, 79 * 365 * 86400, 60)
    stamps = pd.to_datetime(seconds, unit="s")
    frame = pd.DataFrame({"when": stamps.strftime(day + clock), "label": ["a", "b"] * 30})
    frame.loc[7, "when"] = None
    expected = np.where(np.arange(60) == 7, np.nan, seconds / 86400 - hours / 24)
    np.testing.assert_allclose(read(frame, dates="when").x["when"], expected, rtol=0, atol=1e-8)
    frame["when"] = stamps.where(frame["when"].notna()) - pd.Timedelta(hours=hours)
    np.testing.assert_allclose(read(frame, dates="when").x["when"], expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("cell", ["2024-01-31 25:00", "2024-02-30 10:00", "10:00", "T10:00"])
def test_a_wrong_time_stamp_names_its_row(cell):
    with pytest.raises(nnkit.NnkitError, match=f"row 3.*'{cell}' is not a date"):
        read(text(f"when,label\n2024-01-31 10:00,a\n{cell},b\n"), dates="when")


@pytest.mark.parametrize(
    ("content", "target"),
    [
        ("a,Class\n1,x\n2,y\n", "Class"),
        ("1,2,x\n3,4,y\n", "column 3"),
        ("x,1,2\ny,3,4\n", "column 1"),
    ],
)
def test_an_evident_target(content, target):
    data = read(text(content))
    assert (data.target, data.classes, len(data.x)) == (target, ["x", "y"], 2)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (
            lambda: changed(animals(), 40, 3, "heavy"),
            "row 41, column 'mass': 'heavy' is not a number",
        ),
        (lambda: changed(animals(), 1, 2, "inf"), "row 2, column 'length'"),
        (lambda: changed(animals(3000), 2900, 3, "12 kg"), "row 2901, column 'mass'"),
        (lambda: changed(animals(), 9, 3, '"3,250"'), "--decimal"),
        (lambda: changed(animals(), 9, 3, "1,2"), "row 10 has more cells"),
        (lambda: changed(animals(), 9, 3, "1,2,3"), "row 10 has more cells"),
        (lambda: changed(animals(), 9, 5, '"open'), "quote"),
        (
            lambda: write_table("t.csv", [*animals(), ["9", "cat", "3"]]),
            "row 92 .* has only 3 cells",
        ),
        (
            lambda: text("kind;n\n" + "".join(f"a;{n}\n" for n in ("955", "1.046", "870"))),
            "--decimal",
        ),
        (
            lambda: text("kind,n\n" + "".join(f"a,{n} {'cm'[n != 7]}m\n" for n in range(30))),
            "row 9, column 'n': '7 cm' has the unit cm, but the column is in mm",
        ),
        (lambda: text("kind,a,A \nx,1,2\ny,2,1\n".replace("A ", "a")), "several columns named"),
        (lambda: text("kinds,a\nx,1\n"), "Did you mean 'kinds'"),
        (lambda: text("kind,a\n"), "no rows"),
        (lambda: text("kind,n\n" + "".join(f"k{n},{n}\n" for n in range(30))), "no class to learn"),
        (lambda: text(""), "no rows"),
        (lambda: text("<!DOCTYPE html><p>404"), "web page"),
    ],
)
def test_bad_tables_name_the_cause(make, words):
    with pytest.raises(nnkit.NnkitError, match=words):
        read(make(), target="kind")


def test_without_an_evident_target_it_asks(table):
    with pytest.raises(nnkit.NnkitError, match=r"--target.*AnimalId, kind, length"):
        read(table)


def test_codes_and_levels_are_not_stray_words():
    rows = [
        [f"PC {i}" if i % 4 == 0 else 1000 + i, ["2", "3", "4", "5more"][i % 4], i % 2]
        for i in range(80)
    ]
    data = read(write_table("t.csv", [["Ticket", "doors", "label"], *rows]))
    assert (data.columns, data.details["kinds"]) == (["doors"], ["category"])


def test_missing_targets_and_missing_codes():
    rows = [
        ["a", "y"],
        *(
            [-200 if i % 9 == 0 else i, "" if i == 1 else -200 if i in (2, 3) else i / 7]
            for i in range(40)
        ),
    ]
    file = write_table("t.csv", rows)
    assert "--missing=-200" in " ".join(read(file, target="y").notes)
    data = read(file, target="y", missing="-200")
    assert "Dropped 3 rows with no target." in data.notes
    assert (data.classes, np.isnan(data.x).sum()) == (None, 5)
    model = nnkit.train(file, target="y", missing=[-200], epochs=1)
    assert model.predict([[-200]]) == model.predict([[np.nan]])


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["0", "1", "1.0"], [0, 1]),
        (["007", "042"], ["007", "042"]),
        (["Yes", "yes.", "Yes", "No"], ["No", "Yes"]),
        (["a", "A"], ["A", "a"]),
        (["True", "False"], ["False", "True"]),
    ],
)
def test_labels_keep_their_spelling(cells, classes):
    assert read(write_table("t.csv", [["x", "label"], *enumerate(cells * 5)])).classes == classes


def test_predictions_match_columns_by_name(table):
    model, frame = nnkit.train(table, target="kind", epochs=5), pd.read_csv(table)
    wanted = model.probabilities(table)
    other = frame.iloc[:, ::-1].rename(columns=str.upper).assign(KIND=None, extra="?")
    for rows in (
        other,
        frame.to_dict("records"),
        frame[["length", "mass", "island"]].to_numpy(),
        write_table("t.csv", animals()[1:]),
    ):
        np.testing.assert_allclose(model.probabilities(rows), wanted, atol=1e-6)
    assert model.predict({"length": 50, "mass": 3000, "island": "süd"}).shape == (1,)
    with pytest.raises(nnkit.NnkitError, match="lacks columns that the model needs: mass"):
        model.predict(frame.drop(columns="mass"))
    assert "island: 90 rows with a category unseen" in " ".join(
        model.evaluate(frame.assign(island="Ost")).notes
    )


def test_every_input_row_gets_an_answer():
    model = nnkit.train(text("a,b,label\n1,2,x\n2,1,y\n"), epochs=1)
    assert len(model.predict(text("a,b,label\n1,2,\nNA,NA,\n\n3,,x\n"))) == 3


def test_test_labels_in_another_spelling(table):
    model, frame = (
        nnkit.train(table, target="kind"),
        pd.read_csv(write_table("t.csv", animals(seed=1))),
    )
    assert (
        model.evaluate(frame.assign(kind=frame.kind.str.title() + ".")).correct
        == model.evaluate(frame).correct
        > 80
    )
    with pytest.raises(nnkit.NnkitError, match=r"'cats'.*'cat'"):
        model.evaluate(frame.assign(kind=frame.kind + "s"))


def test_a_model_holds_no_rows(table):
    nnkit.train(table, target="kind", epochs=1, save="m.json")
    assert "Pet" not in Path("m.json").read_text()


def test_a_dataframe_with_separate_targets():
    x, y = blobs()
    model = nnkit.train(
        (pd.DataFrame(x, columns=list("abcde")), pd.Series(y == 1, name="is_one")), epochs=20
    )
    assert (model.classes, model.schema.target) == ([False, True], "is_one")
    assert (model.predict(x) == (y == 1)).mean() > 0.9


def test_pixel_tables_equal_idx(few_digits):
    x, y = digits()
    write_idx("idx/train-images-idx3-ubyte", x.reshape(-1, 28, 28))
    write_idx("idx/train-labels-idx1-ubyte", y.astype(np.uint8))
    header = [*(f"pixel{i}" for i in range(784)), "label"]
    scaled = write_table(
        "t.csv", [header, *([*(row / 255), k] for row, k in zip(x, y, strict=True))]
    )
    first, *others = (nnkit.train(source, epochs=1) for source in ("idx", few_digits, scaled))
    for model in others:
        assert same_weights(first, model)
        assert (
            model.evaluate("idx").correct == first.evaluate(scaled).correct == first.score.correct
        )
