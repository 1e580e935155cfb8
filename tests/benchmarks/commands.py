"""Every command and its Python call, on a generated table that no setting was chosen on."""

import shlex
import shutil
from functools import partial

import numpy as np
import pandas as pd
from measuring import HERE, NNKIT, peak, row, seconds, table

import nnkit
import nnkit.testing
from nnkit.drawing import SIDE, DrawingServer
from nnkit.scaffold import new_plugin
from nnkit.settings.files import read_preset
from nnkit.sources import load_data

SIZES = (100, 50_000, 500_000)


def write_table(rows):
    rng = np.random.default_rng(rows)
    frame = pd.DataFrame(rng.lognormal(size=(rows, 8)).round(3), columns=list("abcdefgh"))
    frame["shop"], frame["colour"] = (
        rng.choice([f"shop {i}" for i in range(20)], rows),
        rng.choice(["red", "blue"], rows),
    )
    frame["label"] = np.where(
        frame.a * frame.b + (frame.colour == "red") > frame.c + 1, "yes", "no"
    )
    frame.loc[::13, "d"] = np.nan
    frame.to_csv(f"t{rows}.csv", index_label="id")


def cell(words, call):
    elapsed, size = peak(*NNKIT, *shlex.split(words))
    return f"{elapsed:.2f} s, {size:.0f} MiB; {seconds(call):.3g} s"


def every_command():
    for rows in SIZES:
        write_table(rows)
    table(
        "Each command's time and peak memory; then its Python call's time",
        "command",
        *(f"{rows:,} rows" for rows in SIZES),
    )
    for words, call in {
        "run {t} --save {m}": lambda t, m: nnkit.train(t, save=m),
        "eval {m} {t}": lambda t, m: nnkit.load(m).evaluate(t),
        "predict {m} {t}": lambda t, m: nnkit.load(m).predict(t),
        "explain {m} {t}": lambda t, m: nnkit.explain(nnkit.load(m), t),
        "show {t}": lambda t, m: load_data(t, nnkit.Registry()),
        "compare {t} --lr 0.01 --lr 0.003": lambda t, m: nnkit.compare(t, lr=[0.01, 0.003]),
    }.items():
        files = [{"t": f"t{rows}.csv", "m": f"m{rows}.json"} for rows in SIZES]
        row(
            f"`{words.format(t='TABLE', m='MODEL')}`",
            *(cell(words.format(**f), partial(call, **f)) for f in files),
        )

    hidden = ("8", "256,128", "2048,512")
    models = [f"h{i}.npz" for i in range(3)]
    for sizes, path in zip(hidden, models, strict=True):
        nnkit.train("mnist", hidden=sizes, epochs=0, save=path)
    table(
        "The same for commands on a model of MNIST",
        "command",
        *(f"`--hidden {sizes}`" for sizes in hidden),
    )
    row(
        "`show MODEL`",
        *(cell(f"show {m}", lambda m=m: nnkit.views.class_pictures(nnkit.load(m))) for m in models),
    )
    for extension in ("json", "ini", "onnx", "h"):
        cells = (
            cell(
                f"export {m} out-{m}.{extension}",
                lambda m=m, e=extension: nnkit.load(m).save(f"own-{m}.{e}"),
            )
            for m in models
        )
        row(f"`export MODEL FILE.{extension}`", *cells)
    stroke = np.zeros((SIDE, SIDE), np.uint8)
    stroke[60:220, 130:146] = 255
    answers = []
    for path in models:
        with DrawingServer(nnkit.load(path)) as server:
            answers.append(f"{seconds(partial(server.answer, stroke.tobytes())):.3g} s")
    pictures = load_data("mnist", nnkit.Registry()).x[:1000]
    calls = (partial(nnkit.load(path).input_gradient, pictures) for path in models)
    row("`input_gradient` of 1,000 pictures", *(f"{seconds(call):.3g} s" for call in calls))
    row("`draw MODEL`, one answer", *answers)

    table("The same for commands without data", "command", "")
    shutil.copy(HERE.parent / "fixtures" / "softsign.py", ".")
    for words, call in {
        "plugins": nnkit.Registry,
        "presets quick": partial(read_preset, "quick", nnkit.Registry()),
        "check softsign.py": partial(nnkit.testing.check, "softsign.py"),
        "new-plugin first": partial(new_plugin, "second"),
    }.items():
        row(f"`{words}`", cell(words, call))
