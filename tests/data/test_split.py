import json

import numpy as np
import pytest
from helpers import RELEASED, animals, blobs, digits, new_run, write_table

import nnkit


def rows_of(run, index):
    return {row.tobytes() for row in run.data.x[index]}


@pytest.mark.parametrize("seed", range(5))
def test_the_split_is_stratified_and_covers_every_row(seed):
    y = np.repeat([0, 1, 2, 3], [200, 50, 10, 1])
    run = new_run((blobs(261, seed=seed)[0], y), {"seed": seed, "validation": 0.25})
    assert np.bincount(y[run.rows.test.chosen], minlength=4).tolist() == [40, 10, 2, 0]
    assert np.bincount(y[run.rows.validation.chosen], minlength=4).tolist() == [40, 10, 2, 0]
    assert sorted([*run.rows.index, *run.rows.test.chosen, *run.rows.validation.chosen]) == list(
        range(261)
    )


def test_identical_rows_stay_on_one_side():
    x, y = blobs(60)
    run = new_run((np.tile(x, (3, 1)), np.tile(y, 3)), {})
    assert not rows_of(run, run.rows.index) & rows_of(run, run.rows.test.chosen)


@pytest.mark.parametrize("seed", range(5))
def test_a_grown_and_shuffled_file_holds_out_no_trained_row(seed):
    x, y = blobs(300, seed=seed)
    first = new_run((x[:150], y[:150]), {"epochs": 1, "validation": 0.1})
    order = np.random.default_rng(seed).permutation(300)
    second = new_run((x[order], y[order]), {"from_": first.fit(), "seed": seed + 1})
    held_out = rows_of(second, second.rows.test.chosen) | rows_of(
        second, second.rows.validation.chosen
    )
    assert len(held_out) > 50
    assert not rows_of(first, first.rows.index) & held_out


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
    run = new_run(blobs(), {})
    np.testing.assert_allclose(
        run.model.transforms[0].state["mean"], run.data.x[run.rows.index].mean(axis=0), atol=1e-5
    )


def test_a_tables_rows_are_held_out_alike_as_arrays():
    x, y = blobs()
    file = write_table(
        "t.csv", [[*"abcde", "label"], *([*row, k] for row, k in zip(x, y, strict=True))]
    )
    model = nnkit.train(file, epochs=1)
    assert np.array_equal(nnkit.train((x, y), from_=model).score.rows, model.score.rows)


def survey(seed):
    """A table of a few small categories, so that its rows repeat, and each row's true odds."""
    rng = np.random.default_rng(seed)
    rows, levels = rng.integers(300, 1500), rng.integers(2, 7, rng.integers(1, 5))
    x = np.column_stack([rng.choice(n, rows, p=rng.dirichlet([2] * n)) for n in levels])
    if seed % 3 == 0:  # a column that says the same again, as a region does beside a town
        x = np.column_stack([x, x[:, 0] // 2, x[:, 0] * 7])
    effects = sum(rng.normal(0, 1.5, n)[column] for n, column in zip(levels, x.T, strict=False))
    y = (effects - np.median(effects) + (seed % 4 > 0) * rng.logistic(size=rows) >= 0).astype(int)
    order = np.lexsort((*x.T, y)) if seed % 2 else np.arange(rows)
    return x[order].astype(float), y[order]


def table_lookup_accuracy(x, y, trained, tested):
    """Of the rule that answers each pattern with its commonest training label."""
    patterns = np.unique(x, axis=0, return_inverse=True)[1].ravel()
    votes = np.bincount(patterns[trained], 2 * y[trained] - 1, patterns.max() + 1)
    return ((votes[patterns[tested]] > 0) == y[tested]).mean()


@pytest.mark.parametrize("seed", range(40))
def test_repeating_rows_are_split_like_any_others(seed):
    x, y = survey(seed)
    run, rng = new_run((x, y), {"seed": seed, "validation": 0}), np.random.default_rng(0)
    assert len(run.rows.test) == pytest.approx(0.2 * len(y), abs=3)
    orders = [rng.permutation(len(y)) for _ in range(30)]
    random = [table_lookup_accuracy(x, y, o[len(y) // 5 :], o[: len(y) // 5]) for o in orders]
    own = table_lookup_accuracy(x, y, run.rows.index, run.rows.test.chosen)
    assert own == pytest.approx(np.mean(random), abs=4 * np.std(random) + 0.01)


@pytest.mark.parametrize("copies", ["pasted twice", "pasted ten times", "a few", "oversampled"])
@pytest.mark.parametrize("values", ["measurements", "ratings"])
def test_copies_do_not_leak(copies, values):
    x, y = blobs(400, width=3 if values == "measurements" else 12)
    x = x if values == "measurements" else x.round()
    rows = {
        "pasted twice": np.tile(np.arange(400), 2),
        "pasted ten times": np.tile(np.arange(400), 10),
        "a few": np.r_[:400, 7, 7, 90, 300:340],
        "oversampled": np.r_[:400, np.tile(np.arange(1, 60, 3), 15)],
    }[copies]
    run = new_run((x[rows], y[rows]), {})
    assert not rows_of(run, run.rows.index) & rows_of(run, run.rows.test.chosen)
    assert len(run.rows.test) == pytest.approx(0.2 * len(rows), rel=0.15)


@pytest.mark.parametrize("size", [2, 3, 7])
def test_many_small_classes_still_give_their_fraction(size):
    y = np.arange(50 * size) // size
    run = new_run((blobs(len(y))[0], y), {"task": "classification"})
    assert len(run.rows.test) == pytest.approx(10 * size, abs=1)
    assert set(y[run.rows.index]) == set(y)


@pytest.mark.parametrize("seed", range(12))
def test_eval_knows_a_changed_file_from_a_new_one(seed):
    x, y = survey(seed) if seed else blobs(600)
    x, y = (part[np.random.default_rng(1).permutation(len(y))] for part in (x, y))
    half = len(y) // 2
    model = nnkit.train((x[:half], y[:half]), epochs=1)
    held = model.score.total
    assert held - 1 <= model.evaluate((x[: half - 1], y[: half - 1])).total <= held
    assert held - 1 <= model.evaluate((x[1:half][::-1], y[1:half][::-1])).total <= held
    assert model.evaluate((x, y)).total == pytest.approx(held + len(y) - half, abs=3)
    assert model.evaluate((x[half:], y[half:])).total == len(y) - half


def test_part_of_the_training_file_is_known():
    x, y = blobs(600)
    model = nnkit.train((x, y), epochs=1)
    wanted = [row for row in model.score.rows if row < 100]
    assert model.evaluate((x[:100], y[:100])).rows.tolist() == wanted


def test_a_test_file_of_training_rows_is_called_that(cli, table):
    result = cli("run", table, "--target kind --epochs 1 --test", table)
    assert "on training rows" in result.text
    assert "Test:" not in result.text
    x, y = blobs(300)
    score = nnkit.train((x[:200], y[:200]), test=(x[100:], y[100:]), epochs=1).score
    assert (score.rows.tolist(), score.on_training_rows) == (list(range(100, 200)), False)


@pytest.mark.parametrize("make", [blobs, digits])
def test_new_rows_can_be_held_out_from_a_model_that_used_all_of_its_own(make):
    x, y = make(400)
    model = nnkit.train((x[:200], y[:200]), holdout=0, epochs=1)
    score = nnkit.train((x[100:], y[100:]), from_=model, holdout=0.2, validation=0.1).score
    assert score.total == 40
    assert score.rows.min() >= 100


@pytest.mark.parametrize("seed", range(8))
def test_repeating_rows_that_were_trained_on_stay_so_in_a_grown_file(seed):
    x, y = survey(2 * seed)
    first = new_run((x[:200], y[:200]), {"epochs": 1})
    second = new_run((x, y), {"from_": first.fit(), "seed": 5})
    assert not set(first.rows.index) & set(second.rows.test.chosen)
    assert len(second.rows.test) == pytest.approx(0.2 * len(y), abs=5)


def test_a_version_1_models_cuts_keep_their_meaning():
    model = nnkit.load(RELEASED / "animals.json")
    held_out = json.loads((RELEASED / "animals-answers.json").read_text())["held_out"]
    shorter, grown = (write_table(f"{n}.csv", animals(n)) for n in (89, 200))
    assert model.evaluate(shorter).rows.tolist() == [row for row in held_out if row < 89]
    tuned = nnkit.train(grown, from_=model, epochs=1, save="m.json")
    assert [row for row in tuned.score.rows if row < 90] == held_out
    assert np.array_equal(nnkit.load("m.json").evaluate(grown).rows, tuned.score.rows)


@pytest.mark.parametrize("copies", ["less one line", "resampled"])
def test_uneven_copies_of_coarse_rows_do_not_leak(copies):
    rng = np.random.default_rng(0)
    x, y = rng.integers(1, 6, (200, 12)).astype(float), rng.integers(2, size=200)
    rows = rng.integers(200, size=1000) if copies == "resampled" else np.arange(999) % 200
    run = new_run((x[rows], y[rows]), {})
    assert not rows_of(run, run.rows.index) & rows_of(run, run.rows.test.chosen)


def test_a_sorted_table_of_repeating_rows_is_known_after_an_edit():
    rng = np.random.default_rng(0)
    x, y = rng.integers(3, size=(1900, 3)).astype(float), rng.integers(2, size=1900)
    model = nnkit.train((x[:900], y[:900]), epochs=1)
    grown = rng.permutation(960)
    assert model.evaluate((x[grown], y[grown])).total == 180 + 60
    assert model.evaluate((x[60:900], y[60:900])).total <= 180
    assert model.evaluate((x[960:], y[960:])).total == 940


def test_training_rows_are_found_among_many_new_ones():
    x, y = blobs(5200)
    model = nnkit.train((x[:200], y[:200]), epochs=1, holdout=0)
    assert model.evaluate((x[100:], y[100:])).total == 5000


def test_validation_rows_that_are_in_the_training_data_are_left_out():
    pandas = pytest.importorskip("pandas")
    x, y = blobs(300)
    frame = pandas.DataFrame(x, columns=list("abcde")).assign(label=y)
    run = new_run(frame[:200], {"validation": frame[150:]})
    assert run.rows.validation.chosen.tolist() == list(range(50, 150))
