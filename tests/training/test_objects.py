"""Python's objects in place of SPECs, and a loop of one's own."""

import dataclasses
import pickle
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, blobs, new_run, same_weights

import nnkit
import nnkit.testing
from nnkit_builtins import Adam, CrossEntropy, Dense, Dropout, Sgd, Tanh


class Softsign(nnkit.Activation):
    def __init__(self, scale=1.0):
        self.scale = scale

    def value(self, z):
        return z / (self.scale + np.abs(z))


class Wrapped(nnkit.Activation):
    def __init__(self, function):
        self.function = function

    def value(self, z):
        return self.function(z)


def test_objects_give_what_their_specs_give():
    objects = {"layers": [Dense(6, init="uniform"), Tanh(), Dropout(0.1), "dense:4 relu"]}
    objects |= {"optimizer": Adam(0.8), "loss": CrossEntropy(smoothing=0.2)}
    texts = {"layers": "dense:6,init=uniform tanh dropout:0.1 dense:4 relu"}
    texts |= {"optimizer": "adam:0.8", "loss": "cross-entropy:0.2"}
    first, second, again = (nnkit.train(blobs(), epochs=2, **o) for o in (objects, texts, objects))
    assert same_weights(first, second)
    assert same_weights(first, again)


def test_a_class_of_ones_own_trains_saves_and_opens():
    x, y = blobs()
    model = nnkit.train((x, y), activation=Softsign(2), epochs=2, save="m.json")
    assert model.settings.layers.split()[1] == "softsign:2"
    with pytest.raises(nnkit.NnkitError, match="plugin=TheClass"):
        nnkit.load("m.json")
    for opened in (nnkit.load("m.json", plugin=Softsign), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(opened.probabilities(x), model.probabilities(x))
    assert len(nnkit.train((x, y), from_=model).history) == 4
    nnkit.testing.assert_sound(Softsign(2))


def test_a_class_does_not_take_a_built_ins_name():
    own = type("Tanh", (Softsign,), {})
    model = nnkit.train(blobs(), layers=["dense:3", own(), "dense:3 tanh"], epochs=1, save="m.json")
    assert [type(part) for part in nnkit.load("m.json", own).network.parts[1::2]] == [own, Tanh]
    assert model.settings.layers == "dense:3 my-tanh dense:3 tanh"


def test_an_option_that_no_file_can_hold():
    x, y = blobs()
    model = nnkit.train((x, y), activation=Wrapped(lambda z: np.sin(z)), epochs=1, save="m.json")
    with pytest.raises(nnkit.NnkitError, match=r"plugin=Wrapped\(...\)"):
        nnkit.load("m.json", plugin=Wrapped)
    with pytest.raises(nnkit.NnkitError, match="other values"):
        nnkit.load("m.json", plugin=Wrapped(lambda z: np.cos(z)))
    opened = nnkit.load("m.json", plugin=Wrapped(lambda z: np.sin(z)))
    assert np.array_equal(opened.predict(x), model.predict(x))


def test_a_notebooks_class_is_compared_in_other_processes():
    cell = {"nnkit": nnkit, "np": np, "__name__": "__main__"}
    exec("class Bump(nnkit.Activation):\n    def value(self, z): return np.exp(-z * z)", cell)
    activations = [cell["Bump"](), Softsign(2), Softsign(3), Wrapped(lambda z: z * z), "relu"]
    result = nnkit.compare(blobs(), activation=activations, epochs=2, hidden=8, workers=2)
    assert [trial.error for trial in result.trials] == [None] * 5
    assert len({trial.mean("loss") for trial in result.trials}) == 5
    assert result.winner.test is not None


def test_a_dataset_object():
    class Line(nnkit.Dataset):
        def __init__(self, count=10):
            self.count = count

        def load(self, source, like):
            return nnkit.Data(np.arange(self.count * 1.0), np.arange(self.count) / 2)

    assert nnkit.train(Line(50), epochs=1).score.total == 10


def test_a_network_of_objects_is_saved_and_opened():
    (x, y), first = blobs(), Dense(3)
    net = nnkit.Network(5, [first, Softsign(2), Dense(3), Tanh()], lr=0.05)
    net.train(x, np.eye(3)[y])
    assert np.array_equal(first.params["W"], net.get_weights()[0])
    net.save("net.json")
    np.testing.assert_array_equal(nnkit.load("net.json", Softsign).predict(x), net.query(x))
    twin = nnkit.Network.load("net.json", Softsign)
    assert twin.train(x, np.eye(3)[y]) == net.train(x, np.eye(3)[y])
    net.save("net.h")
    assert "NET_INPUTS 5" in Path("net.h").read_text()
    with pytest.raises(nnkit.NnkitError, match="in a network already"):
        nnkit.Network(5, [first])
    with pytest.raises(nnkit.NnkitError, match="two places"):
        nnkit.Network(3, [Dense(3)] * 2)


def test_a_loop_of_ones_own_takes_nnkits_steps():
    x, y = blobs()
    options = {"suggestions": False, "holdout": 0, "shuffle": False, "schedule": "constant"}
    options |= {"layers": "dense:4 tanh", "optimizer": "sgd:0.9", "batch_size": 120}
    net, loss, optimizer = nnkit.Network(5, "dense:4 tanh dense:3"), CrossEntropy(), Sgd(0.9)
    net.set_weights(nnkit.train((x, y), epochs=0, **options).get_weights())
    state = np.zeros((optimizer.slots, net.params.size), np.float32)
    for step in range(1, 6):
        activations = net.forward(x.astype(float), training=True)
        net.backward(activations, loss.gradient(activations[-1], np.eye(3)[y]) / len(x))
        optimizer.update(net.params, net.grads, state, 0.1, step)
    assert_close(net.get_weights(), nnkit.train((x, y), epochs=5, **options).get_weights(), 1e-5)


class Scaled(nnkit.Activation):
    def __init__(self, scale=1):
        self.scale = scale

    def value(self, z):
        return np.tanh(self.scale * z)


def test_an_option_that_was_set_after_construction_is_saved():
    activation = Scaled(2)
    activation.scale = 0.5
    model = nnkit.train(blobs(), activation=activation, epochs=1, save="m.json")
    assert "scaled:0.5" in model.settings.layers
    opened = nnkit.load("m.json", plugin=Scaled)
    assert np.array_equal(opened.outputs(blobs()[0]), model.outputs(blobs()[0]))


def test_a_frozen_dataclass_can_be_a_part():
    @dataclasses.dataclass(frozen=True)
    class Frozen(nnkit.Activation):
        scale: float = 1.0

        def value(self, z):
            return np.tanh(self.scale * z)

    assert "frozen:2" in nnkit.train(blobs(), activation=Frozen(2), epochs=1).settings.layers


def test_a_callbacks_number_keys_survive_a_checkpoint():
    class Keeper(nnkit.Callback):
        def on_epoch_end(self, state):
            self.state.setdefault("by epoch", {})[state.epoch] = "seen"

    run = new_run(blobs(), {"callbacks": Keeper(), "epochs": 3})
    next(_ for _ in run.trainer.steps() if run.trainer.state.epoch == 3)
    run.model.checkpoint = run.trainer.snapshot() | {"data": run.rows.fingerprints}
    run.model.save("c.json")
    nnkit.train(blobs(), from_="c.json", callbacks=(keeper := Keeper()))
    assert list(keeper.state["by epoch"]) == [1, 2, 3]
