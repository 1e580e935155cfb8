import numpy as np
import pandas as pd
import pytest
from helpers import blobs, new_run

import nnkit

QUICK = {"hidden": 16, "epochs": 15}


def visits(patients=60, each=6, seed=0):
    """Only who the patient is tells the outcome, and the inputs show who it is."""
    rng = np.random.default_rng(seed)
    who = rng.permutation(np.repeat(np.arange(patients), each))
    x = rng.normal(size=(patients, 6))[who] + 0.01 * rng.normal(size=(len(who), 6))
    ill = np.where(rng.random(patients) < 0.5, "yes", "no")[who]
    return pd.DataFrame(x).add_prefix("x").assign(patient=[f"p{i}" for i in who], ill=ill)


def weather(rows=1200):
    rng = np.random.default_rng(0)
    drift = pd.DataFrame(rng.normal(size=(rows + 59, 5))).rolling(60).mean().dropna()
    days = pd.date_range("2020-01-01", periods=rows).strftime("%d/%m/%Y")
    return drift.set_axis([*"abcd", "y"], axis=1).reset_index(drop=True).assign(day=days)


@pytest.mark.parametrize("seed", range(4))
def test_no_group_is_split_by_the_test_rows_the_folds_or_the_members(seed):
    frame = visits(seed=seed)
    rows = new_run(frame, {"target": "ill", "group": "Patient", "seed": seed}).rows
    assert "patient" not in rows.data.columns
    for division in rows, *rows.crossed(3):
        assert 40 < len(division.test) < 120
        pairs = [(division.test.index, division.index)]
        pairs += [(fold, np.setdiff1d(division.index, fold)) for fold in division.member_folds]
        for held, trained in pairs:
            assert not set(frame.patient[held]) & set(frame.patient[trained])


def test_groups_take_a_false_score_away():
    options = {"target": "ill", "hidden": 64, "folds": 4}
    dealt = nnkit.train(visits(), drop="patient", **options).score
    grouped = nnkit.train(visits(), group="patient", **options).score
    assert dealt.accuracy > 0.9 > 0.7 > grouped.accuracy
    assert grouped.margin > 2 * 1.96 * 0.5 / 360**0.5


def test_time_tests_on_the_latest_rows_in_any_order_and_folds_train_on_the_past():
    frame = weather().sample(frac=1, random_state=0)
    rows, age = new_run(frame, {"target": "y", "time": "day", "validation": 0.1}).rows, frame.index
    assert sorted(age[rows.test.index]) == list(range(960, 1200))
    assert age[rows.index].max() < age[rows.validation.index].min()
    for fold in rows.crossed(4):
        assert age[fold.index].max() < age[fold.test.index].min()


def test_neighbours_that_give_each_other_away_are_reported():
    def warns(frame, **options):
        return "Neighbouring" in " ".join(
            nnkit.train(frame, target="y", **QUICK, **options).findings
        )

    assert warns(weather())
    assert not warns(weather(), time="day")
    x, y = blobs(600)
    assert not warns(pd.DataFrame(x).add_prefix("x").assign(y=y).sort_values("y"))
    assert not warns(pd.DataFrame(x).add_prefix("x").assign(y=x.sum(axis=1)).sort_values("y"))


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"patient": "one"}, {"group": "patient"}, "every row is in this group"),
        ({"patient": [None, *"ab" * 179, "c"]}, {"group": "patient"}, "the group is missing"),
        ({"patient": [*"abc" * 120]}, {"group": "patient", "folds": 5}, "too few groups"),
        ({"t": [np.nan, *range(359)]}, {"time": "t"}, "the time is missing"),
        ({}, {"time": "patient"}, "patient"),
        ({}, {"group": "patiant"}, "Did you mean"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(change, options, words):
    with pytest.raises(nnkit.NnkitError, match=words):
        nnkit.train(visits().assign(**change), target="ill", **QUICK, **options)


def test_folds_score_every_row_once_and_keep_a_rare_class_even():
    x, _ = blobs(205)
    y = np.repeat([0, 1], [195, 10])
    model = nnkit.train((x, y), folds=5, **QUICK)
    assert sorted(model.score.rows) == list(range(205))
    assert [fold.truth.sum() for fold in model.folds] == [2] * 5
    assert model.score.correct == sum(fold.correct for fold in model.folds)


def test_compare_ranks_folds_by_the_metric():
    result = nnkit.compare(
        blobs(200), folds=3, metric="log-loss", lr=[1e-6, 0.02], workers=1, **QUICK
    )
    assert [trial.settings["lr"] for trial in result.trials] == [0.02, 1e-6]
    assert result.trials[1].mean() > 0.8 > result.trials[0].mean()
    assert result.validation_rows == 160


def test_two_classes_metrics_and_baseline_match_scikit_learns():
    peer = pytest.importorskip("sklearn.metrics")
    x, _ = blobs(400)
    y = np.where(x[:, 0] + np.random.default_rng(0).normal(size=400) > 2, "yes", "no")
    model = nnkit.train((x, y), **QUICK)
    score = model.evaluate((x, y), threshold=0.3)
    truth, p = score.truth, score.probabilities[:, 1]
    for figures, own in (score.metrics, p), (score.baseline, np.full(len(p), truth.mean())):
        answers = own > (0.3 if own is p else 0.5)
        assert figures == pytest.approx(
            {
                "accuracy": peer.accuracy_score(truth, answers),
                "auc": peer.roc_auc_score(truth, own),
                "log-loss": peer.log_loss(truth, own),
                "precision": peer.precision_score(truth, answers, zero_division=0),
                "recall": peer.recall_score(truth, answers),
                "f1": peer.f1_score(truth, answers),
            },
            abs=1e-5,
        )
    assert (model.predict(x, "no=0.7") == model.predict(x, 0.3)).all()


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_margin_agrees_with_a_bootstrap(task):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 2))
    y = x[:, 0] + rng.normal(size=3000)
    score = nnkit.train((x, y if task == "regression" else y > 0), hidden=4, epochs=3).score
    figures = []
    for rows in rng.integers(600, size=(400, 600)):
        truth, answers = score.truth[rows], score.answers[rows]
        right = (
            (truth == answers).mean()
            if score.classes
            else 1 - ((truth - answers) ** 2).mean() / truth.var()
        )
        figures.append(right)
    assert score.margin == pytest.approx(1.96 * np.std(figures), rel=0.15)


@pytest.mark.parametrize("memory", [1, 60])
def test_the_margin_in_time_covers_the_chance_in_errors_that_linger(memory):
    rng, rows, scores = np.random.default_rng(0), np.arange(2000), []
    for _ in range(200):
        truth = rng.normal(size=(2000, 1))
        errors = np.convolve(rng.normal(size=1999 + memory), np.ones(memory), "valid")
        data, mixed = nnkit.Data(truth, truth, times=rows), rng.permutation(2000)
        answers = truth + 0.5 * errors[:, None] / memory**0.5
        scores.append(nnkit.Score(data, truth[mixed], answers[mixed], None, mixed, 0.0))
    assert np.mean([abs(score.r2 - 0.75) < score.margin for score in scores]) > 0.85
    typical = np.median([score.margin for score in scores])
    assert typical < 1.4 * 1.96 * np.std([score.r2 for score in scores])


def test_a_target_that_hardly_varies_counts_in_neither_r2_nor_its_margin():
    rng = np.random.default_rng(0)
    truth = np.column_stack([rng.normal(size=500), np.arange(500) == 7])
    answers = truth + rng.normal(0, 0.5, truth.shape)
    both, first = (
        nnkit.Score(nnkit.Data(truth), truth[:, own], answers[:, own], None, np.arange(500), 0.0)
        for own in ([0, 1], [0])
    )
    assert first.r2 == pytest.approx(1 - ((truth - answers)[:, 0] ** 2).mean() / truth[:, 0].var())
    assert (both.r2, both.margin) == pytest.approx((first.r2, first.margin))


def test_a_constant_target_is_not_blamed_on_the_learning_rate():
    x = np.random.default_rng(0).normal(size=(200, 3))
    model = nnkit.train((x, np.full(200, 2.5)), hidden=8)
    assert model.findings == ["The target is 2.5 in every training row. Is it the right one?"]


def test_explain_measures_what_each_original_column_adds():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["strong", "idle"])
    frame["town"] = rng.choice(["north", "south"], 2000)
    frame["y"] = 3 * frame.strong + np.where(frame.town == "north", 1, -1)
    found = nnkit.explain(nnkit.train(frame, target="y", **QUICK), frame)
    assert found.rows == 400
    assert [entry["column"] for entry in found.columns] == ["strong", "town", "idle"]
    # Shuffling a term gives an error of twice its variance.
    wanted = [3 * 2**0.5, 2**0.5, 0]
    assert [entry["importance"] for entry in found.columns] == pytest.approx(
        wanted, rel=0.1, abs=0.3
    )
