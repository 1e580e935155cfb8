import pickle

import pytest
from helpers import SOFTSIGN, blobs

pytest.importorskip("sklearn")

from sklearn.model_selection import GridSearchCV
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
