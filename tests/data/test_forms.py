"""Sequences, ids, several targets, several labels, and inputs as targets."""

import numpy as np
import pytest
from helpers import blobs, digits, exported_answers, new_run, write_table

import nnkit


def sequences(rows=200):
    x = np.random.default_rng(0).random((rows, 20, 3)) * [1, 1, 0.01]
    return x, x[:, :, 2].mean(axis=1) > 0.005


def test_sequences_keep_their_shape_and_their_steps_share_a_scale():
    x, y = sequences()
    model = nnkit.train((x, y), layers="avgpool:global dense:8 tanh", save="m.json")
    assert (model.network.in_shape, model.schema.image_shape) == ((20, 3), None)
    assert model.score.accuracy > 0.9
    np.testing.assert_allclose(*(model.probabilities(one) for one in (x, x[:, ::-1])), atol=1e-5)
    assert nnkit.load("m.json").predict(x[0]).tolist() == model.predict(x[:1]).tolist()
    with pytest.raises(nnkit.NnkitError, match=r"shape \(20, 3\), not \(3, 20\)"):
        model.predict(x.swapaxes(1, 2))


@pytest.mark.parametrize("as_table", [False, True])
def test_ids_reach_an_embedding_as_they_are(as_table):
    x = np.random.default_rng(0).integers(300, size=(3000, 2))
    y, x[-1] = x[:, 0] % 2, 349
    source = write_table("t.csv", [["a", "b", "label"], *np.c_[x, y]]) if as_table else (x, y)
    model = nnkit.train(source, layers="embedding:4", save="m.npz")
    assert model.get_weights()[0].shape == (350, 4)
    assert model.score.accuracy > 0.95
    assert np.array_equal(nnkit.load("m.npz").layer_outputs(x)[0], x)
    nnkit.train(source, from_="m.npz", epochs=1)
    with pytest.raises(nnkit.NnkitError, match="from 0 to 349, not 350"):
        model.predict([350, 0])


def test_a_tables_id_columns_reach_an_embedding():
    ids = np.random.default_rng(0).integers(5000, size=(300, 2))
    write_table(
        "t.csv",
        [["user_id", "item_id", "start", "label"], *np.c_[ids, ids * 0 + [0, 1] * (ids % 2)]],
    )
    assert nnkit.train("t.csv", layers="embedding:2", epochs=1).schema.columns == [
        "user_id",
        "item_id",
        "start",
    ]


def test_lists_as_python_writes_them_and_a_matrix_of_words():
    rows = [[i, f'"{[[], ["a b"], ["c,d", "a b"]][i % 3]}"'] for i in range(30)]
    write_table("t.csv", [["x", "label"], *rows])
    assert nnkit.train("t.csv", task="multilabel", epochs=1).schema.targets == ["a b", "c,d"]
    x, _ = blobs()
    assert nnkit.train((x, np.where(x[:, :2] > 0, "Yes", "no"))).score.f1 > 0.9


def test_reconstructions_keep_the_range_of_their_pictures():
    x = digits()[0] / 255
    model = nnkit.train(x, target="inputs", epochs=3)
    assert np.abs(model.predict(x) - x).mean() < 0.2
    np.testing.assert_allclose(exported_answers(model, "onnx", x), model.predict(x), atol=1e-4)


def test_an_embedding_refuses_what_is_no_id():
    with pytest.raises(nnkit.NnkitError, match="whole numbers from 0"):
        nnkit.train(blobs(), layers="embedding")


def two_targets(path="t.csv", labels=False):
    x = np.random.default_rng(0).normal(size=(400, 3)).round(3)
    y = np.c_[x[:, 0] + x[:, 1], 1000 * x[:, 2]].round(3)
    cells = np.where(y > 0, "Yes", "no") if labels else y
    rows = [[a, own[0], b, own[1], c] for (a, b, c), own in zip(x, cells, strict=True)]
    write_table(path, [["a", "sum", "b", "big", "c"], *rows])
    return x, y


def test_several_targets_from_a_table(cli):
    x, y = two_targets()
    assert (
        cli("run", "t.csv", "--target", "big,sum", "--save", "m.json", "--json").json["r2"] > 0.98
    )
    np.testing.assert_allclose(
        nnkit.load("m.json").predict(x[:5]) / [1000, 1], y[:5, ::-1] / [1000, 1], atol=0.2
    )
    assert cli("eval", "m.json", "t.csv", "--json").json["total"] == 80
    write_table("new.csv", [["c", "b", "a"], [1, 0, 0]])
    assert cli("predict", "m.json", "new.csv").out.startswith("row,big,sum\n1,")
    assert "names a column twice" in cli("run", "t.csv", "--target", "sum,2").text


def test_a_frame_of_targets_keeps_its_names():
    pandas = pytest.importorskip("pandas")
    x, y = two_targets()
    pair = pandas.DataFrame(x, columns=list("abc")), pandas.DataFrame(y > 0, columns=["p", "q"])
    model = nnkit.train(pair)
    assert (model.schema.targets, model.schema.task) == (["p", "q"], "multilabel")
    assert model.evaluate(pair).f1 == model.score.f1 > 0.95


def test_columns_of_yes_and_no_are_labels(cli):
    metrics = pytest.importorskip("sklearn.metrics")
    x, y = two_targets(labels=True)
    shown = cli("run", "t.csv", "--target", "sum,big", "--epochs", "2", "--save", "m.json").text
    assert "binary-cross-entropy" in shown
    score = (model := nnkit.load("m.json")).evaluate("t.csv")
    pair = y[score.rows] > 0, model.predict(x[score.rows])
    assert score.f1 == pytest.approx(metrics.f1_score(*pair, average="micro"))
    assert score.accuracy == pytest.approx(metrics.accuracy_score(*pair))
    for extension in ("onnx", "h"):
        own = model.probabilities(x)
        np.testing.assert_allclose(exported_answers(model, extension, x), own, atol=1e-4)


def test_lists_of_labels_in_a_column_and_in_python(cli):
    x = np.random.default_rng(0).normal(size=(400, 2)).round(3)
    tags = [[name for name, on in zip(["east", "north"], row > 0, strict=True) if on] for row in x]
    rows = [[*row, "; ".join(own)] for row, own in zip(x, tags, strict=True)]
    write_table("t.csv", [["x", "y", "tags"], *rows, [1, 1, "North|EAST"]])
    done = cli("run", "t.csv", "--target", "tags", "--task", "multilabel", "--save", "m.json")
    assert "2 labels" in done.text
    write_table("new.csv", [["x", "y"], [2, 2], [-2, 2], [-2, -2]])
    found = [entry["labels"] for entry in cli("predict", "m.json", "new.csv", "--json").json]
    assert found == [["east", "north"], ["north"], []]
    model = nnkit.train((x, tags))
    assert model.predict([[2, -2]]).tolist() == [[1, 0]]
    assert model.evaluate((x[:2] + 9, [{"north"}, {"north"}])).truth.tolist() == [[0, 1], [0, 1]]


def test_an_autoencoder_of_pictures_beats_the_best_line_and_shows_its_work(cli):
    x, y = digits(1500)
    np.savez("d.npz", x_train=x, y_train=y)
    done = cli("run", "d.npz", "--target", "inputs", "--epochs", "8", "--save", "m.npz")
    assert "its reconstruction" in done.text
    score = (model := nnkit.load("m.npz")).evaluate("d.npz")
    assert score.total == 300
    centred = x - x.mean(axis=0)
    eight_components = np.sqrt((np.linalg.svd(centred, compute_uv=False)[8:] ** 2).sum() / x.size)
    assert score.rmse < eight_components
    assert model.predict(x[:2]).shape == (2, 784)


def test_an_autoencoder_of_a_table_leaves_out_its_labels():
    x, y = blobs(300, width=8)
    write_table("t.csv", [[*"abcdefgh", "label"], *np.c_[x.round(2), y]])
    model = nnkit.train("t.csv", target="inputs")
    assert model.schema.targets == model.schema.columns == list("abcdefgh")
    assert model.evaluate("t.csv").r2 == model.score.r2 > 0.6
    assert nnkit.train(x, target="inputs", epochs=1).predict(x).shape == x.shape


def test_a_column_named_inputs_is_a_target_like_any_other():
    x, y = blobs()
    write_table("t.csv", [[*"abcde", "inputs"], *np.c_[x, y]])
    assert nnkit.train("t.csv", target="inputs", epochs=1).classes == [0, 1, 2]


@pytest.mark.parametrize(
    ("loss", "peer"),
    [
        ("huber:0.7", lambda f, *pair: f.huber_loss(*pair, "sum", 0.7)),
        ("absolute-error", lambda f, *pair: f.l1_loss(*pair, reduction="sum")),
        (
            "binary-cross-entropy",
            lambda f, *p: f.binary_cross_entropy_with_logits(*p, reduction="sum"),
        ),
    ],
)
def test_losses_agree_with_pytorch(loss, peer):
    torch = pytest.importorskip("torch")
    outputs, targets = blobs()[0], np.float32(blobs(seed=1)[0] > 0)
    made, leaf = nnkit.Registry().make("loss", loss), torch.tensor(outputs, requires_grad=True)
    (total := peer(torch.nn.functional, leaf, torch.tensor(targets))).backward()
    assert made.value(outputs, targets).sum() == pytest.approx(total.item(), rel=1e-5)
    np.testing.assert_allclose(made.gradient(outputs, targets), leaf.grad, atol=1e-6)


def test_flip_mirrors_some_pictures_and_keeps_their_colours():
    x = np.random.default_rng(0).integers(256, size=(60, 4, 6, 3), dtype=np.uint8)
    run = new_run((x, np.arange(60) % 2), {"augment": "flip", "holdout": 0})
    varied = run.trainer.feed.span(np.arange(60), 60, [0], 0.0).raw.reshape(x.shape)
    same, mirrored = ((varied == one).all(axis=(1, 2, 3)) for one in (x, x[:, :, ::-1]))
    assert (same ^ mirrored).all()
    assert 15 < mirrored.sum() < 45
