"""The rows that judge a model while it trains, made ready once."""

from dataclasses import replace

import numpy as np

from nnkit.model.model import Model
from nnkit.model.scores import Score
from nnkit.nn.base import Array
from nnkit.nn.ensemble import members_of
from nnkit.training.batches import prepared_ahead
from nnkit.training.holdout import Division


class Validation:
    """The run's validation rows or, in an ensemble, each member's own fold of the training rows."""

    def __init__(self, model: Model, rows: Division) -> None:
        self.model, folds = model, None
        if rows.validation:
            self.data, judges = rows.validation.data, [(model, rows.validation.index)]
        else:
            members = (replace(model, network=one) for one in members_of(model.network))
            self.data, folds = rows.data, rows.folds
            judges = list(zip(members, rows.member_folds, strict=True))
        self.index = np.concatenate([index for _, index in judges])
        raw = self.data.x.take(self.index, axis=0)
        encoded = model.encode(raw, None if folds is None else folds[self.index])
        inputs, self._transforms = prepared_ahead(model, *encoded)
        parts = np.split(inputs, np.cumsum([len(index) for _, index in judges])[:-1])
        self._judges = [(judge, part) for (judge, _), part in zip(judges, parts, strict=True)]

    def outputs(self) -> Array:
        return np.concatenate([one.run(rows, self._transforms) for one, rows in self._judges])

    def score(self) -> Score:
        return self.model.score_outputs(self.data, self.index, self.outputs())
