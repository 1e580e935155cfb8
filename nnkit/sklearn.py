"""nnkit as scikit-learn estimators. Needs the extra `sklearn`."""

from typing import Any, Self

import numpy as np

from nnkit.data.dataset import Data
from nnkit.data.hashing import row_keys
from nnkit.errors import NnkitError, missing_extra
from nnkit.nn.base import Array
from nnkit.threads import one_blas_thread
from nnkit.training.run import Run, prepare

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_array, check_consistent_length, column_or_1d, gen_batches
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data
except ImportError as error:
    raise ImportError(str(missing_extra("nnkit.sklearn", "sklearn"))) from error

NUMBERS = {"dtype": [np.float64, np.float32, np.uint8], "ensure_all_finite": "allow-nan"}
TARGET = "the target y"
MAX_COPIES = 5  # of the average row; larger whole weights scale the loss, as fractions do


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """The keywords are those of `nnkit.train`; `options` is a dict of any others.

    None takes the default for data of that size. No rows are held out for testing. A DataFrame may
    have text columns, which are read as a table's are.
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

    def _rows(self, x: Any, y: Any, sample_weight: Any) -> tuple[Any, Array, Array | None]:
        """The checked rows with their targets, and any weights that are no copies."""
        is_number = isinstance(self, RegressorMixin)
        self._has_text = hasattr(x, "columns") and any(t.kind not in "biuf" for t in x.dtypes)
        if self._has_text:
            validate_data(self, x, y, skip_check_array=True)
            y = check_array(y, ensure_2d=False) if is_number else column_or_1d(y)
            check_consistent_length(x, y)
        else:
            x, y = validate_data(self, x, y, y_numeric=is_number, multi_output=is_number, **NUMBERS)
        if sample_weight is None:
            return x, y, None
        weights = np.asarray(sample_weight, float)
        if weights.shape != (len(y),) or not (np.isfinite(weights) & (weights >= 0)).all():
            raise NnkitError("sample_weight needs a number of at least 0 for each row.")
        if not weights.any():
            raise NnkitError("Every sample weight is zero, so there is nothing to learn.")
        are_copies = (weights % 1 == 0).all() and weights.mean() <= MAX_COPIES
        rows = np.repeat(np.arange(len(y)), weights.astype(int) if are_copies else weights > 0)
        return x.take(rows, axis=0), y[rows], None if are_copies else weights[rows]

    def _train(self, x: Any, y: Array, weights: Array | None, task: str) -> Self:
        settings = self.get_params(deep=False)
        options, seed = settings.pop("options") or {}, settings.pop("random_state")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        # A pipeline may hand over 784 columns of anything, so they are not taken for pictures.
        fixed = {"task": task, "holdout": 0, "image_shape": "none", "seed": seed}
        if not self._has_text and options.get("shuffle", True):  # so the given order cannot matter
            order = np.argsort(row_keys(Data(x.astype(float), y.reshape(len(y), -1) * 1.0)))
            x, y, weights = x[order], y[order], weights if weights is None else weights[order]
        if self._has_text and y.ndim == 1:  # under a name that no column of x has
            y = x.iloc[:, :0].assign(**{TARGET: y})[TARGET]
        prepared = prepare((x, y), fixed | settings | options)
        prepared.rows.data.weights = weights
        self.model_ = Run(prepared).fit()
        return self

    @one_blas_thread
    def _outputs(self, x: Any) -> Array:
        check_is_fitted(self)
        rows = validate_data(self, x, reset=False, skip_check_array=self._has_text, **NUMBERS)
        if self._has_text:
            return self.model_.outputs(rows)
        # In float64, so that a row's answer does not depend on which rows come with it.
        parts = (self.model_.prepare(rows[part]) for part in gen_batches(len(rows), 1024))
        return np.concatenate([self.model_.network.forward(x.astype(float))[-1] for x in parts])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    __doc__ = _Estimator.__doc__

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, y, weights = self._rows(X, y, sample_weight)
        check_classification_targets(y)
        self.classes_, indices = np.unique(y, return_inverse=True)
        return self._train(x, indices, weights, "classification")

    def predict_proba(self, X: Any) -> Array:
        outputs = self._outputs(X)
        return self.model_.head.probabilities(outputs)

    def predict(self, X: Any) -> Array:
        outputs = self._outputs(X)
        labels: Array = self.classes_[self.model_.head.classes(outputs)]
        return labels


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    __doc__ = _Estimator.__doc__

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, y, weights = self._rows(X, y, sample_weight)
        self._target_shape = y.shape[1:]
        return self._train(x, y, weights, "regression")

    def predict(self, X: Any) -> Array:
        outputs = self._outputs(X)
        return self.model_.head.values(outputs).reshape(-1, *self._target_shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
