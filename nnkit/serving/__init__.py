"""A server for one page of nnkit's own, on this machine."""

import json
import socketserver
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from nnkit.errors import NnkitError
from nnkit.registry.discovery import blame

KINDS = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"


# Not an HTTPServer, which looks up the host's name, and so can stall for half a minute.
class PageServer(socketserver.ThreadingTCPServer):
    """Listens on loopback only, and answers only its own page. Call `serve_forever()`; open `url`.

    It serves the files of `folder`. Each of `actions` turns a request's bytes into a JSON value.
    """

    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # there, another program could share the port

    def __init__(
        self, folder: Path, actions: dict[str, Callable[[bytes], Any]], max_bytes: int, port: int
    ) -> None:
        found = (path for own in (Path(__file__).parent, folder) for path in own.iterdir())
        self.files = {f"/{path.name}": path for path in found if path.suffix in KINDS}
        self.files["/"] = self.files.pop("/page.html")
        self.actions, self.max_bytes = actions, max_bytes
        self.lock = threading.Lock()  # a plugin's layers need not be safe in threads
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise NnkitError(
                f"Cannot listen on port {port} ({error}). Give another --port."
            ) from None
        self.server_port, self.is_open = self.server_address[1], True
        self.hosts = [f"{name}:{self.server_port}" for name in ("127.0.0.1", "localhost")]
        self.url = f"http://{self.hosts[0]}/"

    def server_close(self) -> None:
        self.is_open = False  # also for the connections that a browser keeps
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    timeout, protocol_version, disable_nagle_algorithm = 10, "HTTP/1.1", True

    def handle(self) -> None:
        with suppress(ConnectionError):  # the page was closed meanwhile
            super().handle()

    def do_GET(self) -> None:
        if self.headers["Host"] not in self.server.hosts:  # another site's name that points here
            self.send_error(HTTPStatus.FORBIDDEN)
        elif not (path := self.server.files.get(self.path.partition("?")[0])):
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            self._send(path.read_bytes(), KINDS[path.suffix])

    def do_POST(self) -> None:
        host = self.headers["Host"]
        length = self.headers["Content-Length"]
        most = self.server.max_bytes
        if host not in self.server.hosts or self.headers["Origin"] != f"http://{host}":
            self.send_error(HTTPStatus.FORBIDDEN)
        elif not (action := self.server.actions.get(self.path[1:])):
            self.send_error(HTTPStatus.NOT_FOUND)
        elif not (length and length.isdecimal() and len(length) < 20 and int(length) <= most):
            explanation = f"A request has at most {most:,} bytes."
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, explain=explanation)
        elif not self.server.is_open:
            self.send_error(HTTPStatus.SERVICE_UNAVAILABLE)
        else:
            body = self.rfile.read(int(length))
            try:
                with self.server.lock:
                    reply = json.dumps(action(body), allow_nan=False)
            except Exception as error:
                cause = None if isinstance(error, NnkitError) else blame(error)
                reply = json.dumps({"error": cause or str(error)})
            self._send(reply.encode(), "application/json")

    def _send(self, body: bytes, kind: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", POLICY)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """The core never prints."""
