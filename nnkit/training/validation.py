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
        self.model = model
        if own := rows.validation:
            self.data, self.index, judges = own.data, own.index, [(model, own.index)]
            encoded = model.encode(own.data.x.take(own.index, axis=0))
        else:
            members = (replace(model, network=one) for one in members_of(model.network))
            self.data, self.index = rows.data, np.concatenate(rows.member_folds)
            judges = list(zip(members, rows.member_folds, strict=True))
            encoded = rows.encoded(model, self.index)
        inputs, self._transforms = prepared_ahead(model, *encoded)
        parts = np.split(inputs, np.cumsum([len(index) for _, index in judges])[:-1])
        self._judges = [(judge, part) for (judge, _), part in zip(judges, parts, strict=True)]

    def outputs(self) -> Array:
        return np.concatenate([one.run(rows, self._transforms) for one, rows in self._judges])

    def score(self) -> Score:
        return self.model.score_outputs(self.data, self.index, self.outputs())
