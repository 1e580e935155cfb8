import numpy as np
import pytest
from helpers import blobs, write_table

import nnkit
from nnkit.run import Run


def rows_of(run, index):
    return {row.tobytes() for row in run.data.x[index]}


@pytest.mark.parametrize("seed", range(5))
def test_the_split_is_stratified_and_covers_every_row(seed):
    y = np.repeat([0, 1, 2, 3], [200, 50, 10, 1])
    run = Run((blobs(261, seed=seed)[0], y), {"seed": seed, "validation": 0.25})
    assert np.bincount(y[run.test.chosen], minlength=4).tolist() == [40, 10, 2, 0]
    assert np.bincount(y[run.validation.chosen], minlength=4).tolist() == [40, 10, 2, 0]
    assert sorted([*run.index, *run.test.chosen, *run.validation.chosen]) == list(range(261))


def test_identical_rows_stay_on_one_side():
    x, y = blobs(60)
    run = Run((np.tile(x, (3, 1)), np.tile(y, 3)), {})
    assert not rows_of(run, run.index) & rows_of(run, run.test.chosen)


@pytest.mark.parametrize("seed", range(5))
def test_a_grown_and_shuffled_file_holds_out_no_trained_row(seed):
    x, y = blobs(300, seed=seed)
    first = Run((x[:150], y[:150]), {"epochs": 1, "validation": 0.1})
    order = np.random.default_rng(seed).permutation(300)
    second = Run((x[order], y[order]), {"from_": first.finish(), "seed": seed + 1})
    held_out = rows_of(second, second.test.chosen) | rows_of(second, second.validation.chosen)
    assert len(held_out) > 50
    assert not rows_of(first, first.index) & held_out


def test_a_model_that_saw_every_row_holds_none_out_later():
    model = nnkit.train(blobs(), epochs=1)
    model = nnkit.train(blobs(), from_=model, test=blobs(seed=1))
    assert nnkit.train(blobs(), from_=model).score is None


def test_eval_on_the_training_data_scores_the_held_out_rows():
    x, y = blobs()
    model = nnkit.train((x, y), epochs=1)
    score = model.evaluate((x[::-1], y[::-1]))
    assert (score.correct, score.total) == (model.score.correct, 24)
    assert "data that trained the model" in score.notes[0]
    assert model.evaluate(blobs(seed=1)).total == 120


def test_preparation_is_fitted_on_training_rows_alone():
    run = Run(blobs(), {})
    np.testing.assert_allclose(
        run.model.transforms[0].state["mean"], run.data.x[run.index].mean(axis=0), atol=1e-5
    )


def test_a_tables_rows_are_held_out_alike_as_arrays():
    x, y = blobs()
    file = write_table(
        "t.csv", [[*"abcde", "label"], *([*row, k] for row, k in zip(x, y, strict=True))]
    )
    model = nnkit.train(file, epochs=1)
    assert np.array_equal(nnkit.train((x, y), from_=model).score.rows, model.score.rows)
