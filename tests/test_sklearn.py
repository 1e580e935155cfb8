import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import SOFTSIGN, blobs

pytest.importorskip("sklearn")

from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from nnkit.sklearn import Classifier, Regressor


@parametrize_with_checks([Classifier(hidden=16, epochs=40), Regressor(hidden=16, epochs=40)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_plugin_activation_in_a_grid_search():
    x, y = blobs()
    pipeline = make_pipeline(
        StandardScaler(), Classifier(8, "softsign", epochs=30, plugin=SOFTSIGN)
    )
    search = GridSearchCV(pipeline, {"classifier__lr": [1e-9, 0.02]}, cv=2).fit(x, y)
    assert search.best_params_ == {"classifier__lr": 0.02}
    assert pickle.loads(pickle.dumps(search)).score(x, y) > 0.9


@pytest.mark.parametrize("estimator", [Classifier(), Regressor()])
def test_a_dataframe_with_text_and_missing_values(estimator):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {"town": rng.choice(["Oslo", "Rome", None], 300), "target": rng.normal(size=300)}
    )
    y = (x.town == "Oslo").astype(int)
    assert cross_val_score(estimator, x, y, cv=2).min() > 0.95
    assert estimator.fit(x, y).feature_names_in_.tolist() == ["town", "target"]


@pytest.mark.parametrize("weights", [(1, 3), (0.1, 0.3), (1000, 3000)])
def test_sample_weights_give_the_weighted_mean(weights):
    x, y = np.random.default_rng(0).normal(size=(2000, 1)), np.arange(2000) % 2
    weights = np.take(weights, y)
    assert Regressor(4).fit(x, y, weights).predict(x).mean() == pytest.approx(0.75, abs=0.04)
    probabilities = Classifier(4).fit(x, y, weights).predict_proba(x)
    assert probabilities[:, 1].mean() == pytest.approx(0.75, abs=0.04)
