"""A stored model with all that format version 1 could not hold."""

from pathlib import Path

import numpy as np

import nnkit


def test_nested_layers_ids_and_labels_open_and_answer_as_they_did():
    folder = Path(__file__).with_name("version-2")
    model, answers = nnkit.load(folder / "nested.json"), np.loadtxt(folder / "answers.txt")
    assert model.schema.targets == ["has-0", "has-1"]
    np.testing.assert_allclose(model.probabilities(answers[:, :4]), answers[:, 4:], atol=1e-5)
