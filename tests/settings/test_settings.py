from pathlib import Path

import pytest
from helpers import blobs, digits, same_weights

import nnkit
from nnkit.settings.files import user_sources


def network(**options):
    return " ".join(map(repr, nnkit.train(blobs(), epochs=0, **options).network.parts))


def config(text, encoding="utf-8"):
    Path("my.ini").write_bytes(text.encode(encoding))
    return "my.ini"


def test_later_sources_win():
    file = config("preset = quick\nbatch-size = 7\nseed = 3")
    settings = nnkit.train(digits(), config=file, seed=4, epochs=0).settings
    assert (settings.optimizer, settings.batch_size, settings.seed) == ("sgd:momentum=0.9", 7, 4)


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"hidden": "3,4"}, "dense:3 tanh dropout:0.2 dense:4 sigmoid dense:3"),
        ({"hidden": [5]}, "dense:5 tanh dropout:0.2 dense:3"),
        ({"hidden": "1,2,4"}, "dense:1 tanh dropout:0.2 dense:2 sigmoid dense:4 sigmoid dense:3"),
        ({"activation": "step"}, "dense:8 step dropout:0.2 dense:9 step dense:3"),
        ({"hidden": "none"}, "dense:3"),
        ({"layers": "dense:2", "bias": False}, "dense:2,bias=false dense:3,bias=false"),
        ({"layers": "dense:2", "activation": "tanh"}, "dense:2 tanh dense:3"),
    ],
)
def test_hidden_and_activation_edit_inherited_layers(options, wanted):
    assert (
        network(config=config("layers = dense:8 tanh dropout:0.2 dense:9 sigmoid"), **options)
        == wanted
    )


@pytest.mark.parametrize(
    ("rule", "size"), [("sqrt:1", 29), ("sqrt", 33), ("log2", 10), ("geometric", 89)]
)
def test_rules_of_thumb(rule, size):
    assert nnkit.train(digits(), hidden=rule, epochs=0).get_weights()[0].shape == (784, size)


def test_another_optimizer_drops_an_inherited_rate():
    rates = [
        nnkit.train(digits(), preset="quick", optimizer=name, epochs=0).settings.lr
        for name in ("sgd", "adam")
    ]
    assert rates == [0.35, 0.003]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"layers": "dense:8 relu", "hidden": "9"}, "contradicts"),
        ({"layers": "dense:8 relu", "activation": "tanh"}, "contradicts"),
        ({"activation": "sigmod"}, "Did you mean 'sigmoid'"),
        ({"activation": "sigmoid:respons=2"}, "Did you mean 'response'"),
        ({"activation": "dropout"}, "is a layer"),
        ({"output_activation": "softmax"}, "part of the loss"),
        ({"layers": "dense"}, "needs its units"),
        ({"layers": "dropout:1.5"}, "below 1"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"epochs": 1.5}, "whole number"),
        ({"lr": "nan"}, "must be a number"),
        ({"batch_size": 0}, "at least 1"),
        ({"validation": 1.5}, "below 1"),
        ({"hidden": "sqrt:11"}, "from 1 to 10"),
        ({"preset": "quik"}, "Did you mean 'quick'"),
        ({"preset": "textbook"}, "not pictures"),
        ({"separator": ";"}, "does not apply"),
    ],
)
def test_mistakes_name_their_cause(options, words):
    with pytest.raises(nnkit.NnkitError, match=words):
        nnkit.train(blobs(), **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_config_as_notepad_saves_it(encoding):
    text = "; réglages\r\n[Network] # x\r\n  Hidden = \"8, 4\" ; sizes\r\n  ACTIVATION: 'Tanh'\r\n"
    text += "[Other]\r\nBatch Size = 5 # rows\r\nno-shuffle = Yes\r\nseparator = ;\r\n"
    wanted = {
        "hidden": "8, 4",
        "activation": "Tanh",
        "batch_size": 5,
        "shuffle": False,
        "separator": ";",
    }
    assert user_sources({"config": config(text, encoding)}, nnkit.Registry())[0].values == wanted


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("epocs = 3", "my.ini.*'epocs'.*'epochs'"),
        ("nnkit_format = 1", "is a model"),
        ("lr = fast", "my.ini: lr must be a number"),
        ("activation = sigmod", "my.ini: activation: .*'sigmoid'"),
        ("schedule = cosin", "my.ini: schedule.*'cosine'"),
        ("[a]\nlr = 1\n[b]\nLR = 2", "my.ini: lr is given twice"),
        ("lr = 1\nepochs", "my.ini, line 2"),
    ],
)
def test_config_mistakes_name_the_file_and_key(text, words):
    with pytest.raises(nnkit.NnkitError, match=words):
        nnkit.train(blobs(), config=config(text))


@pytest.mark.parametrize("name", [entry.name for entry in nnkit.Registry().of_kind("preset")])
def test_a_printed_preset_is_a_config_file(name, cli):
    file = config(cli("presets", name).out)
    assert same_weights(
        *(nnkit.train(digits(100), epochs=1, **how) for how in ({"preset": name}, {"config": file}))
    )
