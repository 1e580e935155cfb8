import http.client
import json
from contextlib import closing

import numpy as np
import pytest
from handwritten import pen_strokes
from helpers import mnist
from PIL import Image

import nnkit
from nnkit.drawing import SIDE, DrawingServer

HOSTILE = "<img src=x onerror=alert(1)>"
ONE, SEVEN = [(150, 60), (145, 140), (138, 230)], [(60, 60), (120, 58), (190, 60), (120, 230)]
FOUR = [(75, 80), (30, 160), (115, 160)], [(90, 90), (88, 220)]
TWO = [(160, 110), (185, 85), (220, 90), (228, 125), (195, 175), (155, 215), (245, 215)]


@pytest.fixture
def server(digit_model, serve):
    return serve(DrawingServer(nnkit.load(digit_model)))


def ask(server, method, path, body=None, **headers):
    with closing(http.client.HTTPConnection(*server.server_address)) as connection:
        headers = {key.replace("_", "-"): value for key, value in headers.items()}
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()


def test_it_answers_only_its_own_page(server):
    own, blank = server.url.rstrip("/"), bytes(SIDE * SIDE)
    assert server.server_address[0] == "127.0.0.1"
    assert json.loads(ask(server, "POST", "/predict", blank, Origin=own)[1])["blank"]
    assert "exactly" in json.loads(ask(server, "POST", "/predict", b"1", Origin=own)[1])["error"]
    assert ask(server, "POST", "/predict", b"")[0] == 403
    assert ask(server, "POST", "/predict", b"", Origin="http://other.example")[0] == 403
    assert ask(server, "GET", "/", Host="other.example")[0] == 403
    assert ask(server, "GET", "/../__init__.py")[0] == ask(server, "GET", "/__init__.py")[0] == 404
    assert ask(server, "POST", "/predict", Origin=own, Content_Length=str(10**10))[0] == 413


def test_it_starts_again_on_its_port_but_never_shares_it(server):
    assert ask(server, "GET", "/missing")[0] == 404  # which the server closes first
    with pytest.raises(nnkit.NnkitError, match="another --port"):
        DrawingServer(server.model, server.server_port)
    server.shutdown()
    server.server_close()
    with DrawingServer(server.model, server.server_port) as again:
        assert again.url == server.url


def test_it_needs_a_model_of_pictures():
    with pytest.raises(nnkit.NnkitError, match="pictures"):
        DrawingServer(nnkit.train("xor", epochs=0))


@pytest.mark.parametrize("tall", [60, 200])
@pytest.mark.parametrize("corner", [(0, 0), (1, 0.5), (0.5, 1)])
def test_digits_that_touch_an_edge_are_read(server, tall, corner):
    test = mnist().test
    for row in 0, 1, 2, 3, 4, 7, 15:
        strokes, pad = (
            pen_strokes(test.x[row], tall, 12 if tall > 60 else 8),
            Image.new("L", (SIDE, SIDE)),
        )
        strokes = strokes.crop(strokes.getbbox())
        pad.paste(
            strokes, [*(np.array(corner) * (SIDE + 4 - np.array(strokes.size)) - 2).astype(int)]
        )
        assert server.answer(pad.tobytes())["answer"] == str(test.y[row])


def places(page, points):
    box = page.locator("#pad").bounding_box()
    return [
        {"x": box["x"] + x * box["width"] / SIDE, "y": box["y"] + y * box["width"] / SIDE}
        for x, y in points
    ]


def stroke(page, points, button="left"):
    first, *rest = places(page, points)
    page.mouse.move(**first)
    page.mouse.down(button=button)
    for point in rest:
        page.mouse.move(**point, steps=2)
    page.mouse.up(button=button)


def test_digits_numbers_and_what_is_neither(server, visit, expect):
    page = visit(server)
    scribble = [(60 + 160 * (i % 2), 60 + 13 * i) for i in range(12)]
    for strokes, answer in [
        ([ONE], "1"),
        ([[*SEVEN[:3], (100, 330)]], "7"),
        ([*FOUR, TWO], "42"),
        ([[(140, 140)]], "not sure"),
        ([scribble], "not sure"),
    ]:
        for points in strokes:
            stroke(page, points)
        expect(page.locator("#answer")).to_have_text(answer)
        page.click("#clear")
        expect(page.locator("#answer")).to_have_text("nothing yet")
    stroke(page, ONE, "right")
    assert not page.evaluate("pad.getContext('2d').getImageData(0, 0, 280, 280).data.some(Boolean)")


def test_on_a_phone_only_the_first_finger_draws_and_the_answer_is_in_view(server, visit, expect):
    page = visit(server, has_touch=True, viewport={"width": 390, "height": 720})
    session, other = page.context.new_cdp_session(page), places(page, [(20, 250)])[0] | {"id": 1}
    first, *rest = (point | {"id": 0} for point in places(page, ONE))
    steps = [("Start", [first]), ("Start", [first, other])]
    steps += [
        ("Move", [point, other | {"x": other["x"] + 9 * i}]) for i, point in enumerate(rest, 1)
    ]
    for kind, touches in *steps, ("End", []):
        session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})
    expect(page.locator("#answer")).to_have_text("1")
    for name in "#answer", "#pad":
        expect(page.locator(name)).to_be_in_viewport(ratio=1)


def test_by_keyboard_in_forced_dark_colours(server, visit, expect):
    page = visit(server, forced_colors="active", color_scheme="dark")
    expect(page.locator("#pad")).to_have_css("background-color", "rgb(255, 255, 255)")
    expect(page.locator("#answer")).to_have_text("nothing yet")
    for key in "Tab", "Tab", "Space", *["ArrowDown"] * 8:
        page.keyboard.press(key)
    expect(page.locator("#answer")).to_have_text("1")
    page.keyboard.press("Delete")
    expect(page.locator("#answer")).to_have_text("nothing yet")


def test_a_class_name_stays_text_and_a_stopped_server_is_reported(server, visit, expect):
    server.model.schema.classes[7] = HOSTILE
    vars(server.model.head).pop("_labels", None)
    page = visit(server)
    stroke(page, SEVEN)
    expect(page.locator("#answer")).to_have_text(HOSTILE)
    assert page.locator("img").count() == 0
    server.shutdown()
    server.server_close()
    page.click("#clear")
    expect(page.get_by_role("alert")).to_contain_text("nnkit draw has stopped")
    expect(page.locator("#answer")).to_have_text("none")
