import numpy as np
import pytest

import nnkit
import nnkit.testing


def test_they_pass_the_checks_and_export():
    results = nnkit.testing.check("nnkit-layers")
    assert {result.status for result in results if result.check != "compiles"} == {"ok"}


def test_the_recurrent_layer_learns_which_spike_came_first():
    rng = np.random.default_rng(0)
    x, steps = rng.normal(0, 0.1, (600, 12, 2)), rng.random((600, 12)).argsort()[:, :2]
    x[np.arange(600)[:, None], steps, [0, 1]] += 1
    y = steps[:, 0] < steps[:, 1]
    assert nnkit.train((x, y), layers="rnn:16", epochs=30).score.accuracy > 0.95


@pytest.mark.parametrize(("block", "learns"), [("residual(attention)", True), ("", False)])
def test_attention_learns_whether_a_token_comes_twice(block, learns):
    rng = np.random.default_rng(0)
    x, y = rng.random((2000, 8)).argsort()[:, :3], np.arange(2000) % 2
    x[y == 1, 0] = x[y == 1, 1]
    layers = f"embedding:16 {block} {'layernorm relu' * learns} avgpool:global"
    model = nnkit.train((rng.permuted(x, axis=1), y), layers=layers, epochs=40)
    assert (model.score.accuracy > 0.9) == learns
