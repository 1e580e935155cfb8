import csv
import io
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import SOFTSIGN, animals, blobs, mnist, write_table
from PIL import Image


def rows_of(text):
    return list(csv.reader(io.StringIO(text)))


def test_the_main_job_reads_well_at_80_columns(cli):
    result = cli("run mnist --activation sigmoid --epochs 1 --hidden 32 --validation 0.05")
    for words in (
        "10,000 test rows",
        "dense:32 sigmoid dense:10",
        "validation accuracy",
        "of 10,000 correct",
        "most often taken for",
        "Training took",
    ):
        assert words in result.text
    assert max(map(len, result.out.splitlines())) <= 80
    assert "\x1b" not in result.out
    assert result.err == ""


def test_json_is_alone_on_standard_output(cli, table):
    run = cli("run", table, "--target kind --epochs 3 --save m.ini --json").json
    assert run["accuracy"] == run["correct"] / run["total"]
    assert run["settings"]["epochs"] == len(run["epochs"]) == 3
    assert {"loss", "seconds"} <= set(run["epochs"][0])
    assert cli("export m.ini m.npz").code == 0
    assert cli("eval m.npz", table, "--json").json["correct"] == run["correct"]
    first = cli("predict m.npz", table, "--json").json[0]
    assert first["label"] in ("cat", "dog", "émeu")
    assert 0 < first["confidence"] <= 1
    assert cli("show m.npz --json").json["classes"] == ["cat", "dog", "émeu"]
    assert "r2" in cli("run", table, "--target mass --epochs 1 --save r.json --json").json
    assert 2000 < cli("predict r.json", table, "--json").json[0]["value"] < 5000
    assert "largest errors" in cli("eval r.json", table).text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run mnst", "Did you mean 'mnist'"),
        ("run xor --lr 1 --lr 2", "both 1 and 2"),
        ("run xor --epochs many", "whole number"),
        ("run xor --plugin none.py", "no plugin file"),
        ("run xor --config none.ini", "no config file"),
        ("run .", "No dataset plugin"),
        ("eval none.json xor", "no model file"),
        ("show xor --index 4", "0 to 3"),
        ("plugins rellu", "Did you mean 'relu'"),
        ("compare xor --seed 1 --seed 2", "--seeds"),
    ],
)
def test_a_mistake_is_one_message(cli, words, message):
    result = cli(words, "--json")
    assert (result.code, result.out) == (1, "")
    assert message in result.err


def test_a_cp1252_console(command):
    x, y = blobs()
    write_table(
        "données 数.csv",
        [
            ["a", "b", "label"],
            *([*row[:2], ["é", "数据", "€"][k]] for row, k in zip(x, y, strict=True)),
        ],
    )

    def run(*words):
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        return subprocess.run(
            [*command, *words], env=environment, capture_output=True, check=True
        ).stdout

    assert "€" in run(
        "run", "données 数.csv", "--epochs", "20", "--save", "mon modèle.json"
    ).decode("cp1252")
    assert b"Loss by epoch" in run("show", "mon modèle.json")
    assert "数据" in run("predict", "mon modèle.json", "données 数.csv").decode("utf-8")


def test_labels_stay_text(cli):
    x, y = blobs()
    labels = np.array(["=SUM(A1)", "[red]\x1b[2Jx[/]", "-3"])[y]
    write_table(
        "t.csv",
        [
            ["a", "b", "c", "d", "e", "label"],
            *([*row, k] for row, k in zip(x, labels, strict=True)),
        ],
    )
    shown = (
        cli("run t.csv --save m.json").text
        + cli("show m.json").text
        + cli("eval m.json t.csv").text
    )
    assert "\x1b" not in shown
    assert "[red]\\x1b[2Jx[/]" in shown
    assert {row[1] for row in rows_of(cli("predict m.json t.csv").out)[1:]} == {
        "'=SUM(A1)",
        "[red]\x1b[2Jx[/]",
        "-3",
    }


def test_predictions_are_a_kaggle_submission(cli, table, few_digits):
    cli("run", table, "--target kind --save m.json")
    write_table("new.csv", [[row[0], *row[2:]] for row in animals(4, seed=1)])
    assert rows_of(cli("predict m.json new.csv").out) == [
        ["AnimalId", "kind"],
        ["101", "cat"],
        ["102", "dog"],
        ["103", "émeu"],
        ["104", "cat"],
    ]
    cli("run", few_digits, "--epochs 5 --save d.json")
    write_table("test.csv", [[f"pixel{i}" for i in range(784)], *mnist().x[:2]])
    assert cli("predict d.json test.csv --header ImageId,Label --output out.csv").out == ""
    assert Path("out.csv").read_text() == "ImageId,Label\n1,5\n2,0\n"
    assert "exists" in cli("predict d.json test.csv --output test.csv").err


def test_a_terminal_shows_what_the_network_saw(cli, digit_model, table, monkeypatch):
    Image.fromarray(255 - mnist().test.x[0].reshape(28, 28)).save("seven.png")
    Image.new("RGB", (50, 50), "white").save("empty.png")
    cli("run", table, "--target kind --save m.json")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    text = cli("predict", digit_model, "seven.png empty.png").text
    for words in ("cleaned up as handwriting", "seven.png", "blank", "%"):
        assert words in text
    assert "confidence" in cli("predict m.json", table).text


def test_looking_inside(cli, digit_model, table):
    assert "index 3: 1" in cli("show mnist --index 3").text
    assert "Left out" in cli("show", table, "--target kind").text
    text = cli("show", digit_model).text + cli("eval", digit_model, "mnist").text
    for words in (
        "dense:208 relu 208 163,280",
        "Loss by epoch",
        "First-layer weights",
        "Confusion",
        "most confident mistakes",
    ):
        assert words in text
    assert "Answer: 2 (the truth is 2)" in cli("show", digit_model, "mnist --index 1").text
    assert "scale=1 softsign.py" in cli("plugins --plugin", SOFTSIGN).text
    assert "surrogate gradient" in cli("plugins step").text


@pytest.mark.parametrize(
    "words", ["show mnist", "show {}", "show {} mnist", "eval {} mnist", "plugins tanh"]
)
def test_plots(cli, digit_model, words):
    pytest.importorskip("matplotlib")
    words = [word.format(digit_model) for word in words.split()]
    assert [cli(words, "--plot", name).code for name in ("a.png", "a.png", "a.svg", "a.svg")] == [
        0
    ] * 4
    assert np.asarray(Image.open("a.png")).std() > 5
    Image.new("L", (9, 9)).save("photo.png")
    assert "exists" in cli(words, "--plot photo.png").err


def test_a_practitioners_report_probabilities_threshold_and_explanation(cli):
    x, _ = blobs(300)
    rows = ([a, b, "yes" if a > 1 else "no", 25_000 * a] for a, b in x[:, :2].round(3).tolist())
    table = write_table("t.csv", [["a", "b", "churn", "price"], *rows])
    run = cli("run", table, "--target churn --drop price --epochs 9 --save m.json")
    for words in "mean of 5 such networks", "margin of error", "constant baseline", "class yes":
        assert words in run.text
    header, *answers = rows_of(cli("predict m.json", table, "--probabilities --threshold 0.9").out)
    assert header == ["row", "churn", "probability_no", "probability_yes"]
    assert all((label == "yes") == (float(p) > 0.9) for _, label, _, p in answers)
    assert any(0.5 < float(p) < 0.9 for *_, p in answers)
    assert [entry["column"] for entry in cli("explain m.json", table, "--json").json] == ["a", "b"]
    run = cli("run", table, "--target price --drop churn --epochs 1 --folds 3 --save r.json")
    assert "Cross-validated" in run.text
    assert "e+0" not in run.text
    assert "no --probabilities" in cli("predict r.json", table, "--probabilities").text
    assert "two classes" in cli("predict r.json", table, "--threshold 0.5").text
