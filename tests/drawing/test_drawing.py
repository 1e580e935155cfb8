import http.client
import json
import os
import shutil
import threading
from contextlib import closing

import pytest

import nnkit
from nnkit.drawing import SIDE, DrawingServer

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def server(digit_model):
    model = nnkit.load(digit_model)
    model.schema.classes[7] = HOSTILE
    with DrawingServer(model) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def ask(server, method, path, body=None, **headers):
    with closing(http.client.HTTPConnection(*server.server_address)) as connection:
        connection.request(
            method, path, body, {key.replace("_", "-"): value for key, value in headers.items()}
        )
        response = connection.getresponse()
        return response.status, response.read()


def test_it_answers_only_its_own_page(server):
    own, blank = server.url.rstrip("/"), bytes(SIDE * SIDE)
    assert server.server_address[0] == "127.0.0.1"
    assert json.loads(ask(server, "POST", "/predict", blank, Origin=own)[1])["blank"]
    assert ask(server, "POST", "/predict", b"")[0] == 403
    assert ask(server, "POST", "/predict", b"", Origin="http://other.example")[0] == 403
    assert ask(server, "GET", "/", Host="other.example")[0] == 403
    assert ask(server, "GET", "/../__init__.py")[0] == 404
    assert ask(server, "POST", "/predict", Origin=own, Content_Length=str(10**10))[0] == 413


def test_it_needs_a_model_of_pictures():
    with pytest.raises(nnkit.NnkitError, match="pictures"):
        DrawingServer(nnkit.train("xor", epochs=0))


@pytest.mark.parametrize("finger", [False, True])
def test_drawing_in_a_browser(server, finger):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (
        chromium := os.environ.get("CHROMIUM")
        or shutil.which("chromium")
        or shutil.which("chromium-browser")
    ):
        pytest.skip("no Chromium")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(has_touch=finger)
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(server.url)
        answer, box = page.locator("#answer"), page.locator("#pad").bounding_box()
        session = page.context.new_cdp_session(page)

        def stroke(*points):
            first, *rest = ({"x": box["x"] + x, "y": box["y"] + y} for x, y in points)
            if finger:
                for kind, touches in [
                    ("Start", [first]),
                    *(("Move", [point]) for point in rest),
                    ("End", []),
                ]:
                    session.send(
                        "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches}
                    )
                return
            page.mouse.move(**first)
            page.mouse.down()
            for point in rest:
                page.mouse.move(**point, steps=4)
            page.mouse.up()

        stroke((170, 60), (150, 140), (125, 230))
        playwright.expect(answer).to_have_text("1")
        stroke((60, 60), (120, 58), (170, 60))
        playwright.expect(answer).to_have_text(HOSTILE)
        assert page.locator("img").count() == 0
        page.click("#clear")
        playwright.expect(answer).to_have_text("nothing yet")
    assert all(url.startswith(server.url) for url in requests)
