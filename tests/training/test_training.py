import copy

import numpy as np
import pytest
from helpers import assert_close, blobs, digits, mnist, plain_steps, same_weights, sigmoid

import nnkit

PLAIN = {
    "prepare": "none",
    "shuffle": False,
    "holdout": 0,
    "suggestions": False,
    "hidden": "7,6",
    "engine": "loop",
}
ACTIVATIONS = {
    "tanh": (np.tanh, lambda y: 1 - y * y),
    "relu": (lambda z: z * (z > 0), lambda y: y > 0),
    "sigmoid:0.7": (lambda z: sigmoid(0.7 * z), lambda y: 0.7 * y * (1 - y)),
}


def momentum(rates):
    velocity = {}

    def update(i, w, g, step):
        velocity[i] = 0.9 * velocity.get(i, 0) + g
        return w * (1 - rates[step - 1] * 0.01) - rates[step - 1] * velocity[i]

    return update


def adam(rates):
    m, v = {}, {}

    def update(i, w, g, step):
        m[i], v[i] = 0.9 * m.get(i, 0) + 0.1 * g, 0.999 * v.get(i, 0) + 0.001 * g * g
        change = m[i] / (1 - 0.9**step) / (np.sqrt(v[i] / (1 - 0.999**step)) + 1e-8)
        return w - rates[step - 1] * (change + 0.01 * w)

    return update


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(
    ("optimizer", "oracle"), [("sgd:0.9,decay=0.01", momentum), ("adam:decay=0.01", adam)]
)
def test_steps_match_a_plain_float64_loop(activation, optimizer, oracle):
    x, y = blobs(50)
    options = PLAIN | {
        "activation": activation,
        "optimizer": optimizer,
        "lr": 0.05,
        "batch_size": 16,
        "loss": "cross-entropy:0.1",
    }
    start, end = (nnkit.train((x, y), epochs=epochs, **options).get_weights() for epochs in (0, 3))
    targets = np.eye(3)[y] * 0.9 + 0.1 / 3
    batches = [(x[i : i + 16], targets[i : i + 16]) for i in range(0, 50, 16)] * 3
    rates = [0.05 * min(t / 0.1, (1 - t) / 0.9) for t in (np.arange(12) + 0.5) / 12]
    assert_close(end, plain_steps(start, batches, *ACTIVATIONS[activation], oracle(rates)), 2e-5)


@pytest.mark.parametrize("rows_at_once", [1, 250])
def test_network_takes_one_plain_step_per_row(rows_at_once):
    x, y = blobs(250)
    targets, net = (
        np.eye(3)[y],
        nnkit.Network(5, "dense:8 sigmoid dense:4 sigmoid dense:3 sigmoid", lr=0.3),
    )
    batches = zip(x[:, None], targets[:, None], strict=True)
    wanted = plain_steps(
        net.get_weights(),
        batches,
        sigmoid,
        lambda y: y * (1 - y),
        lambda i, w, g, _: w - 0.3 * g,
        False,
    )
    for i in range(0, 250, rows_at_once):
        net.train(x[i : i + rows_at_once].squeeze(), targets[i : i + rows_at_once].squeeze())
    assert_close(net.get_weights(), wanted, 2e-5)
    assert net.query(x[0]).shape == (3,)
    assert net.query(x).shape == (250, 3)
    assert "dense:8 sigmoid" in repr(net)


def test_a_copied_network_still_learns():
    x, y = blobs(200)
    net = nnkit.Network(5, "dense:4 tanh dense:3")
    net.train(x, np.eye(3)[y])
    twin = copy.deepcopy(net)
    assert twin.train(x, np.eye(3)[y]) == net.train(x, np.eye(3)[y])
    assert np.array_equal(twin.query(x), net.query(x))


def test_network_refuses_wrong_shapes():
    with pytest.raises(nnkit.NnkitError, match="must have 5 values"):
        nnkit.Network(5, "dense:2").train(np.zeros((3, 4)), np.zeros((3, 2)))


def test_the_same_seed_gives_the_same_result():
    options = {"layers": "dense:16 relu dropout:0.2", "augment": "distort noise", "epochs": 2}
    first, again, other = (nnkit.train(digits(), seed=seed, **options) for seed in (1, 1, 2))
    assert same_weights(first, again)
    assert not same_weights(first, other)


def test_test_rows_never_steer_training():
    first, second = (
        nnkit.train(blobs(), test=blobs(seed=seed), validation=0.2, patience=2) for seed in (1, 2)
    )
    assert same_weights(first, second)


@pytest.mark.parametrize("activation", ["relu", "sigmoid", "tanh", "step"])
def test_each_activation_learns_on_the_defaults(activation):
    test = mnist().test
    model = nnkit.train(
        digits(3000), activation=activation, epochs=3, test=(test.x[:1000], test.y[:1000])
    )
    assert model.score.accuracy > 0.83
    assert model.findings == []


def test_divergence_says_when_and_what_to_change():
    with pytest.raises(nnkit.Diverged, match=r"epoch 1, at step \d+.*--lr 1e\+05"):
        nnkit.train(
            blobs(),
            optimizer="sgd",
            lr=1e6,
            loss="squared-error",
            batch_size=4,
            schedule="constant",
        )


@pytest.mark.parametrize("hidden", ["1000000,1000000", "9" * 30])
def test_a_huge_network_is_refused_before_it_is_built(hidden, monkeypatch):
    monkeypatch.delattr("nnkit_builtins.Dense.build")
    monkeypatch.delattr("nnkit.Layer.build")
    with pytest.raises(nnkit.NnkitError, match="too large"):
        nnkit.train(blobs(), hidden=hidden)


def test_stop_loss_and_time_limit_end_a_run():
    losses = [
        entry["loss"] for entry in nnkit.train(blobs(), epochs=500, stop_loss=0.5, lr=0.05).history
    ]
    assert losses[-1] <= 0.5 < min(losses[:-1])
    assert len(nnkit.train(blobs(), epochs=500, time_limit=0).history) == 1


@pytest.mark.parametrize("average", [0, 0.6])
def test_patience_keeps_the_best_weights(average):
    x, y = blobs(60)
    noisy, validation = np.random.default_rng(0).permutation(y), blobs(seed=3)
    model = nnkit.train((x, noisy), validation=validation, patience=3, epochs=200, average=average)
    losses = [entry["validation_loss"] for entry in model.history]
    assert len(losses) == np.argmin(losses) + 4
    assert model.evaluate(validation).loss == pytest.approx(min(losses))


def test_patience_needs_validation_rows():
    with pytest.raises(nnkit.NnkitError, match="--patience needs validation rows"):
        nnkit.train(blobs(), patience=2, validation=0)


def test_a_class_weight_acts_like_repeated_rows():
    x, y = blobs(30)
    options = PLAIN | {"optimizer": "sgd", "epochs": 5, "batch_size": 100}
    weighted = nnkit.train((x, y), class_weights={1: 2}, **options)
    repeated = nnkit.train((np.vstack([x, x[y == 1]]), np.append(y, y[y == 1])), **options)
    assert_close(weighted.get_weights(), repeated.get_weights(), 1e-6)


def test_regression_is_scored_in_the_targets_units():
    x, _ = blobs(400)
    y = 1e6 + 1000 * x[:, 0].astype(float)
    model = nnkit.train((x[:300], y[:300]), test=(x[300:], y[300:]))
    errors = model.predict(x[300:]) - y[300:]
    assert model.score.r2 == pytest.approx(1 - np.mean(errors**2) / y[300:].var())
    assert model.score.mae == pytest.approx(np.abs(errors).mean())
    assert model.score.r2 > 0.98


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"lr": 1e-9, "epochs": 1, "init": "zeros"}, "commonest class"),
        ({"lr": 3.0, "epochs": 4, "optimizer": "adam"}, "rate is too high"),
        ({"lr": 1.0, "epochs": 6, "optimizer": "adam", "hidden": "32,32"}, "dead"),
        ({"lr": 3.0, "epochs": 4, "optimizer": "adam", "activation": "sigmoid"}, "saturated"),
    ],
)
def test_a_bad_run_says_why(options, words):
    assert words in " ".join(nnkit.train(digits(1000), **options).findings)


def test_overfitting_is_named():
    x, y = digits(600)
    assert "overfitting" in " ".join(nnkit.train((x, np.roll(y, 7)), epochs=30).findings)
