"""A page on this machine to draw on, with the model's answers as you draw."""

import json
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from nnkit.errors import NnkitError
from nnkit.model.model import Model
from nnkit.predictions import predictions
from nnkit.registry.discovery import blame

SIDE = 280  # of the canvas, which is sent as one byte of ink for each pixel
FILES = {
    "/": ("page.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"


class DrawingServer(ThreadingHTTPServer):
    """Listens on loopback only. Call `serve_forever()`, and open `url`."""

    allow_reuse_address = False  # on Windows it would let another program share the port

    def __init__(self, model: Model, port: int = 0, **reading: Any) -> None:
        if not (model.schema.image_shape and model.classes):
            raise NnkitError(
                "draw needs a model that classifies pictures, such as one trained on mnist."
            )
        self.model, self.reading, self.lock = model, reading, threading.Lock()
        self.answer(bytes(SIDE * SIDE))  # whatever would fail does so now, in the terminal
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise NnkitError(
                f"Cannot listen on port {port} ({error}). Give another --port."
            ) from None
        self.hosts = [f"{name}:{self.server_port}" for name in ("127.0.0.1", "localhost")]
        self.url = f"http://{self.hosts[0]}/"

    def answer(self, ink: bytes) -> dict[str, Any]:
        pixels = np.frombuffer(ink, np.uint8).reshape(SIDE, SIDE)
        if self.model.schema.details.get("paper", 0) > 127:  # as its training pictures were
            pixels = 255 - pixels
        with self.lock:  # a plugin's layers need not be safe in threads
            result = predictions(self.model, Image.fromarray(pixels), **self.reading)
        assert result.probabilities is not None
        return {
            "shape": result.data.image_shape,
            "pixels": result.data.x[0].tolist(),
            "classes": [str(label) for label in self.model.classes or ()],
            "probabilities": result.probabilities[0].tolist(),
            "blank": bool(result.data.skipped) or not any(ink),
            "note": result.notes[0],
        }


class _Handler(BaseHTTPRequestHandler):
    server: DrawingServer
    timeout = 10

    def do_GET(self) -> None:
        if self.headers["Host"] not in self.server.hosts:  # another site's name that points here
            self.send_error(HTTPStatus.FORBIDDEN)
        elif self.path not in FILES:
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            name, kind = FILES[self.path]
            self._send(Path(__file__).with_name(name).read_bytes(), kind)

    def do_POST(self) -> None:
        host = self.headers["Host"]
        if host not in self.server.hosts or self.headers["Origin"] != f"http://{host}":
            self.send_error(HTTPStatus.FORBIDDEN)
        elif self.path != "/predict":
            self.send_error(HTTPStatus.NOT_FOUND)
        elif (
            self.headers["Content-Length"] != str(SIDE * SIDE)
            or len(ink := self.rfile.read(SIDE * SIDE)) != SIDE * SIDE
        ):
            self.send_error(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                explain=f"A drawing is exactly {SIDE * SIDE} bytes.",
            )
        else:
            try:
                reply = self.server.answer(ink)
            except Exception as error:
                reply = {"error": blame(error) or str(error)}
            self._send(json.dumps(reply).encode(), "application/json")

    def _send(self, body: bytes, kind: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", POLICY)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        with suppress(ConnectionError):  # the page was closed meanwhile
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """The core never prints."""
