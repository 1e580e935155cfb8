"""What a model remembers of its data, so that a training row never passes as a test row."""

from __future__ import annotations

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from nnkit.data.dataset import Data
from nnkit.data.hashing import fingerprint, input_keys, nth, numbered, places, row_keys
from nnkit.data.repeats import Repeats
from nnkit.data.split import NEW, TEST, TRAINING, VALIDATION
from nnkit.errors import counted
from nnkit.nn.base import Array

MARK_BYTES = 6
HASH_BITS = np.uint64(2 ** (8 * MARK_BYTES) - 4)  # the lowest two bits hold the role
MAX_COPIED = 0.3  # of an independent sample's rows
MAX_UNFORESEEN = 0.001  # likewise, where the remembered rows themselves never repeat


@dataclass
class Marks:
    """A short hash of each row of one data set, with the role that the row had.

    A distinctive row is known by its inputs. Any other could as well be a new observation, so it
    is known as "the third row with these inputs and this target", and only in related data.
    """

    marks: str  # sorted, in base64
    rows: int
    in_order: str  # the fingerprint of the rows in their order
    chance: float  # the fraction of an independent sample's rows that would look familiar
    noise: float  # about how many rows' difference there is between two independent samples

    @classmethod
    def of(cls, data: Data, repeats: Repeats, roles: Array) -> Marks:
        keys, distinctive = row_keys(data), repeats.distinctive
        marks = input_keys(data)
        if not distinctive.all():
            marks = np.where(distinctive, marks, numbered(keys))
        marks = np.sort(marks & HASH_BITS | roles.astype(np.uint64)).astype("<u8")
        packed = marks.view(np.uint8).reshape(-1, 8)[:, :MARK_BYTES].tobytes()
        # Good and Turing: a new row is as likely to be familiar as an old one is to have a twin.
        twinned = (repeats.same_row > 1) | (repeats.same_inputs == 2)
        chance = (twinned & ~distinctive).mean() + min((twinned & distinctive).mean(), MAX_COPIED)
        noise = (repeats.same_row**-0.5).sum()
        text = base64.b64encode(packed).decode()
        return cls(text, len(keys), fingerprint(keys), float(chance), float(noise))

    def recall(self, data: Data) -> Recalled:
        stored, keys = self._stored(), row_keys(data)
        certain = _look_up(stored, input_keys(data))
        if (certain != NEW).all():
            roles, familiar = certain, len(keys)
        else:
            roles = np.where(certain != NEW, certain, _look_up(stored, numbered(keys)))
            familiar = int(((certain != NEW) | (_look_up(stored, nth(keys, 0)) != NEW)).sum())
        matched, count = int((roles != NEW).sum()), len(keys)
        lost = max(self.rows - matched, 0)
        chance = self.chance + min(1 / (self.rows + 1), MAX_UNFORESEEN)
        variance = count * chance * max(1 - chance, 0) * (1 + count / self.rows)
        is_related = (
            familiar > count * chance + 4 * math.sqrt(variance)  # it holds many of the rows
            or self._is_too_alike(lost, count - matched)
            or self.in_order in (fingerprint(keys[: self.rows]), fingerprint(keys[-self.rows :]))
        )
        roles = roles if is_related or lost <= self.rows / 50 else certain
        return Recalled(roles, is_related, int((certain == TRAINING).sum()))

    def _is_too_alike(self, lost: int, gained: int) -> bool:
        """Another sample has more of some kinds of row and fewer of others; an edit seldom both."""
        gap, kinds = abs(lost - gained) / self.noise, self.noise**2 / self.rows
        one_sided_by_chance = ((1 + math.erf(gap / 2)) / 2) ** kinds
        return lost + gained < self.noise / 5 or (
            one_sided_by_chance < 0.01 and min(lost, gained) < self.noise / 10 * math.exp(-(gap**2))
        )

    def is_within(self, later: Marks) -> bool:
        """Whether a later run's marks say all that these do."""
        return bool(np.isin(self._stored(), later._stored()).all())

    def _stored(self) -> Array:
        packed = np.frombuffer(base64.b64decode(self.marks), np.uint8).reshape(-1, MARK_BYTES)
        return np.pad(packed, [(0, 0), (0, 8 - MARK_BYTES)]).view("<u8").ravel()


def _look_up(stored: Array, keys: Array) -> Array:
    wanted, found = keys & HASH_BITS, np.empty_like(keys)
    order = np.argsort(wanted)  # a search in order is several times as fast
    found[order] = stored.take(np.searchsorted(stored, wanted[order]), mode="clip")
    return np.where(found & HASH_BITS == wanted, found & np.uint64(3), NEW).astype(np.intp)


@dataclass
class Cuts:
    """Format version 1's record: a row's place and its class's two cuts give the row's role."""

    seed: int
    test_below: list[float]
    validation_above: list[float]
    trained_on: str  # the fingerprint of the sorted rows

    def recall(self, data: Data) -> Recalled:
        at, classes = places(input_keys(data), self.seed), data.strata()
        # A class that the model does not know was not trained on.
        low, high = (
            np.append(cuts, 1).take(classes, mode="clip")
            for cuts in (self.test_below, self.validation_above)
        )
        roles = np.where(at < low, TEST, np.where(at > high, VALIDATION, TRAINING))
        # Each cut is the place of a training row, which marks the data unless rows often repeat.
        has_cut = ((at == low) | (at == high)).any() and len(np.unique(at)) > len(at) / 2
        is_same = fingerprint(np.sort(row_keys(data))) == self.trained_on
        return Recalled(roles, bool(is_same or has_cut))

    def is_within(self, later: Marks) -> bool:
        return False


@dataclass
class Recalled:
    roles: Array  # the lowest role that each row may have had
    is_related: bool  # whether it is the remembered data or part of it, and not just like it
    copies: int = 0  # rows with the very inputs of a distinctive training row


Seen: TypeAlias = Marks | Cuts


def earlier_roles(seen: Sequence[Seen], data: Data) -> Array:
    """Each row's role in earlier runs. In doubt, a row counts as trained on."""
    return _lowest([one.recall(data) for one in seen], len(data.x))


def unseen_rows(seen: Sequence[Seen], data: Data) -> tuple[Array, list[str]]:
    """The rows that make a fair test, and a note if there are others."""
    recalled = [one.recall(data) for one in seen]
    roles = _lowest([one for one in recalled if one.is_related], len(data.x))
    unseen = np.flatnonzero(roles >= TEST)
    if not len(unseen):
        note = "These rows are training rows, so the score says little about new ones."
    elif len(unseen) < len(roles):
        note = (
            f"This is, in part, the data that trained the model. {len(roles) - len(unseen):,} "
            f"of its rows were there to train on, so only the other {len(unseen):,} are scored."
        )
    elif copies := max((one.copies for one in recalled), default=0):
        note = f"Training rows recur here, as often as chance explains: {counted(copies, 'row')}."
    else:
        return unseen, []
    return unseen, [note]


def _lowest(recalled: list[Recalled], count: int) -> Array:
    lowest: Array = np.min([np.full(count, NEW), *(one.roles for one in recalled)], axis=0)
    return lowest
