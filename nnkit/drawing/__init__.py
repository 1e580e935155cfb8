"""A page on this machine to draw on, with the model's answers as you draw."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from nnkit.errors import NnkitError
from nnkit.model.model import Model
from nnkit.predictions import predictions
from nnkit.serving import PageServer

SIDE = 280  # of the canvas, which is sent as one byte of ink for each pixel


class DrawingServer(PageServer):
    def __init__(self, model: Model, port: int = 0, **reading: Any) -> None:
        if not (model.schema.image_shape and model.classes):
            raise NnkitError(
                "draw needs a model that classifies pictures, such as one trained on mnist."
            )
        self.model, self.reading = model, reading
        self.answer(bytes(SIDE * SIDE))  # whatever would fail does so now, in the terminal
        super().__init__(Path(__file__).parent, {"predict": self.answer}, SIDE * SIDE, port)

    def answer(self, ink: bytes) -> dict[str, Any]:
        """The answer in words and, for each character, what the network saw and made of it."""
        if len(ink) != SIDE * SIDE:
            raise NnkitError(f"A drawing is exactly {SIDE * SIDE:,} bytes.")
        pixels = np.frombuffer(ink, np.uint8).reshape(SIDE, SIDE)
        is_light = self.model.schema.details.get("paper", 0) > 127  # as its training pictures were
        picture = Image.fromarray(255 - pixels if is_light else pixels)
        picture.info["paper"] = 255 * is_light
        result = predictions(self.model, picture, **self.reading)
        assert result.probabilities is not None
        seen = [(result.data.x[0], result.probabilities[0])]
        seen = [(one.pixels, one.probabilities) for one in result.characters.get(0, [])] or seen
        (entry,) = result.entries()
        return {
            "answer": entry.get("note") or entry["label"],
            "blank": not any(ink),
            "shape": result.data.image_shape,
            "classes": result.names,
            "characters": [
                {"pixels": x.ravel().tolist(), "probabilities": p.tolist()} for x, p in seen
            ],
            "note": result.notes[0],
        }
