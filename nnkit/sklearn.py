"""nnkit as scikit-learn estimators. Needs the extra `sklearn`."""

from typing import Any, Self

import numpy as np

from nnkit.errors import missing_extra
from nnkit.nn.base import Array
from nnkit.training.run import train

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data
except ImportError as error:
    raise ImportError(str(missing_extra("nnkit.sklearn", "sklearn"))) from error

NUMBERS = {"dtype": [np.float64, np.float32, np.uint8], "ensure_all_finite": "allow-nan"}


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """The keywords are those of `nnkit.train`; `options` is a dict of any others.

    None takes the default for data of that size. No rows are held out for testing.
    """

    def __init__(
        self,
        hidden: Any = None,
        activation: str | None = None,
        *,
        layers: str | None = None,
        loss: str | None = None,
        optimizer: str | None = None,
        lr: float | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        random_state: Any = 0,
        plugin: Any = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.hidden, self.activation, self.layers, self.loss = hidden, activation, layers, loss
        self.optimizer, self.lr, self.epochs, self.batch_size = optimizer, lr, epochs, batch_size
        self.random_state, self.plugin, self.options = random_state, plugin, options

    def _train(self, x: Array, y: Array, task: str) -> Self:
        settings = self.get_params(deep=False)
        options, seed = settings.pop("options") or {}, settings.pop("random_state")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        # A pipeline may hand over 784 columns of anything, so they are not taken for pictures.
        fixed = {"task": task, "holdout": 0, "image_shape": "none", "seed": seed}
        self.model_ = train((x, y), **(fixed | settings | options))
        return self

    def _outputs(self, x: Any) -> Array:
        check_is_fitted(self)
        rows = validate_data(self, x, reset=False, **NUMBERS)
        # In float64, so that a row's answer does not depend on which rows come with it.
        return self.model_.network.forward(self.model_.prepare(rows).astype(np.float64))[-1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    __doc__ = _Estimator.__doc__

    def fit(self, X: Any, y: Any) -> Self:
        x, y = validate_data(self, X, y, **NUMBERS)
        check_classification_targets(y)
        self.classes_, indices = np.unique(y, return_inverse=True)
        return self._train(x, indices, "classification")

    def predict_proba(self, X: Any) -> Array:
        outputs = self._outputs(X)
        return self.model_.head.probabilities(outputs)

    def predict(self, X: Any) -> Array:
        outputs = self._outputs(X)
        labels: Array = self.classes_[self.model_.head.classes(outputs)]
        return labels


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    __doc__ = _Estimator.__doc__

    def fit(self, X: Any, y: Any) -> Self:
        x, y = validate_data(self, X, y, y_numeric=True, multi_output=True, **NUMBERS)
        self._target_shape = y.shape[1:]
        return self._train(x, y, "regression")

    def predict(self, X: Any) -> Array:
        outputs = self._outputs(X)
        return self.model_.head.values(outputs).reshape(-1, *self._target_shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
