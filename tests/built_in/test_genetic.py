from pathlib import Path

import numpy as np
import pytest
from helpers import SOFTSIGN, blobs, new_run, same_weights

import nnkit


def test_step_neurons_solve_xor():
    solved = [
        nnkit.train(
            "xor", hidden=4, activation="step", evolve=200, epochs=0, seed=seed
        ).score.correct
        == 4
        for seed in range(20)
    ]
    assert sum(solved) >= 19


@pytest.mark.parametrize(
    "options",
    [{}, {"elitism": 0, "selection": "tournament"}, {"layers": "dense:4 tanh dropout:0.1 tanh"}],
)
def test_the_result_is_the_best_ever_scored(options):
    model = nnkit.train(
        blobs(),
        holdout=0,
        evolve=30,
        epochs=0,
        population=20,
        **({"layers": "dense:4 tanh"} | options),
    )
    best = np.array([entry["best"] for entry in model.generations])
    assert (np.diff(best) <= 1e-6).all()
    assert best[-1] < best[0]
    assert model.evaluate(blobs()).loss == pytest.approx(best[-1], rel=1e-5)


def test_backpropagation_starts_from_exactly_that():
    evolved, handed = (
        nnkit.train(blobs(), hidden=4, evolve=5, epochs=epochs, lr=0) for epochs in (0, 1)
    )
    assert same_weights(evolved, handed)


def test_crossover_keeps_a_neurons_weights_together():
    training = new_run(
        blobs(), {"hidden": 4, "evolve": 2, "mutation": 0, "crossover": 1, "population": 10}
    ).trainer
    steps, network = training.steps(), training.job.network

    def neurons():
        found = []
        for candidate in training.search.state["ranked"]:
            network.params[:] = candidate
            w1, b1, w2, b2 = network.get_weights()
            found.append(
                tuple(
                    column.tobytes() for column in (*np.vstack([w1, b1]).T, *np.vstack([w2, b2]).T)
                )
            )
        return found

    next(steps)
    parents = neurons()
    next(steps)
    children = neurons()
    assert {neuron for child in children for neuron in child} <= {
        neuron for parent in parents for neuron in parent
    }
    assert set(children) - set(parents)


def test_an_activation_that_cannot_be_derived_can_only_evolve():
    Path("own.py").write_text(
        SOFTSIGN.read_text()
        .replace("def slope", "def unused")
        .replace("np.abs(z))\n", "np.abs(np.asarray(z)))\n", 1)
    )
    options = {"plugin": "own.py", "activation": "softsign", "hidden": 4, "evolve": 60}
    assert nnkit.train("xor", epochs=0, **options).score.correct == 4
    with pytest.raises(nnkit.NnkitError, match="has no slope"):
        nnkit.train("xor", **options)
