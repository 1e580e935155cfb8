import json
import re
import shlex
from pathlib import Path

import pytest
from helpers import SOFTSIGN, animals, same_weights, write_table

import nnkit
from nnkit.playground import PlayServer

POINTS = "data=(points)&points=-0.5,0.5,0;0.4,0.6,1;0.3,-0.7,0;-0.6,-0.2,1"


@pytest.fixture(scope="module")
def table_path(tmp_path_factory):
    table = animals()
    table[0][2] = "<b>length</b>"
    return str(write_table(tmp_path_factory.mktemp("play") / "my animals.csv", table))


@pytest.fixture
def server(table_path, serve):
    return serve(PlayServer(table_path, plugin=SOFTSIGN, target="kind"))


def request(address, steps):
    return json.dumps({"address": address, "run": "1", "steps": steps}).encode()


def trained(server, address, count):
    frame = server.step(request(address, 0))
    while frame["count"] < count:
        frame = server.step(request(address, min(count - frame["count"], 50)))
    return frame


@pytest.mark.parametrize(
    ("address", "count"),
    [
        ("data=circles:noise=0.1&layer=5+sigmoid:response=2&layer=3+softsign&seed=3", 7),
        ("data=wave&layer=6+formula:(max(z,+0.1*z))&optimizer=sgd:momentum=0.9&lr=0.02", 7),
        ("data=xor&layer=2+step&search=genetic:mutation=2", 500),
        ("data=moons&optimizer=sgd&batch=1&loss=squared-error&init=uniform", 2),
        ("data=(yours)&column=<b>length</b>&column=mass&layer=4+relu", 7),
        ("data=(yours)&column=mass", 3),
        (f"{POINTS}&layer=4+tanh", 7),
    ],
)
def test_the_command_repeats_the_run_and_the_download_is_its_model(server, cli, address, count):
    Path("points.csv").write_text("x,y,class\n" + POINTS.rpartition("=")[2].replace(";", "\n"))
    command = trained(server, address, count)["command"]
    assert cli(shlex.split(command)[1:], "--save again.json").code == 0
    Path("model.json").write_text(server.model(request(address, 1))["text"], "utf-8")
    assert same_weights(*(nnkit.load(name, SOFTSIGN) for name in ("model.json", "again.json")))


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("data=my+animals.csv", "no dataset"),
        ("data=mnist", "no dataset"),
        ("data=circles:rows=9999999", "cannot be set"),
        ("data=circles:9999999", "cannot be set"),
        ("search=genetic:population=9999999", "cannot be set"),
        ("layer=17+tanh", "from 1 to 16"),
        ("&".join(["layer=2+tanh"] * 9), "up to 8"),
        ("layer=2+dense:99999", "no activation"),
        ("layer=2+tanh+dense:99999", "no activation"),
        ("layer=2+formula:(z)+dense:9999+(z)", "no formula"),
        ("layer=2+formula:(open('x'))", "no function"),
        ("layer=2+sigmoid:1e9", "at most 1,000"),
        ("lr=fast", "must be a number"),
        ("data=(yours)&column=name", "Choose one or two"),
        ("data=(points)&points=" + "0,0,0;" * 301, "up to 300"),
        ("data=(points)&points=0,0,0", "two classes"),
    ],
)
def test_an_address_keeps_to_the_menus_and_the_limits(server, address, words):
    with pytest.raises(nnkit.NnkitError, match=words):
        server.step(request(address, 0))


def test_an_address_gives_no_other_setting(server):
    address = "data=moons&save=m.json&plugin=x.py&config=x.ini&csv_log=x.csv&epochs=9"
    assert "x." not in trained(server, address, 1)["command"]
    assert list(Path().iterdir()) == []
    with pytest.raises(nnkit.NnkitError, match="up to 50 steps"):
        server.step(request(address, 51))


def test_play_pause_step_reset_and_share(server, visit, expect):
    page = visit(server, "#data=circles&layer=6+tanh")
    count = page.locator("#count")
    page.get_by_role("button", name="Step").click()
    expect(count).to_have_text("Epoch 1")
    page.get_by_role("button", name="Play").click()
    expect(page.locator("#scores")).to_contain_text(
        re.compile(r"test [\d.]+, 100% right"), timeout=30_000
    )
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Reset").click()
    expect(count).to_have_text("Epoch 0")
    page.get_by_role("button", name="Add a layer").click()
    page.get_by_role("combobox", name="activation").first.select_option("softsign")
    page.get_by_role("combobox", name="activation").last.select_option("sigmoid")
    page.get_by_role("slider", name="response").press("ArrowRight")
    layers = "dense:6 softsign dense:6 sigmoid:1.1"
    expect(page.locator("#command")).to_contain_text(layers)
    expect(visit(server, "#" + page.url.partition("#")[2]).locator("#command")).to_contain_text(
        layers
    )
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the model").click()
    download.value.save_as("model.json")
    assert nnkit.load("model.json", SOFTSIGN).settings.layers == layers


def test_a_bad_formula_and_a_diverged_run_are_explained(server, visit, expect):
    page = visit(server, "#data=wave&layer=6+formula:(z*z)&optimizer=sgd&lr=10")
    page.get_by_role("button", name="Play").click()
    expect(page.get_by_role("alert")).to_contain_text("learning rate")
    formula = page.get_by_role("textbox", name="formula")
    for text, words in ("sinus(z)", "Did you mean 'sin"), ("sin(z)", ""):
        formula.fill(text)
        formula.press("Enter")
        expect(page.get_by_role("alert", include_hidden=True)).to_have_text(
            re.compile(words or "^$")
        )


def test_points_by_hand_and_by_keyboard_on_a_phone(server, visit, expect):
    page = visit(server, "#data=(points)", viewport={"width": 390, "height": 720})
    expect(page.get_by_role("alert")).to_contain_text("Place points")
    page.locator("#answers").click(position={"x": 60, "y": 60})
    page.locator("#class").select_option("1")
    for key in "ArrowRight", "ArrowDown", "Enter":
        page.locator("#answers").press(key)
    page.get_by_role("button", name="Play").click()
    expect(page.locator("#scores")).to_contain_text("100% right", timeout=30_000)
    assert page.url.endswith(";0.1,-0.1,1")


def test_a_tables_names_stay_text(server, visit, expect):
    page = visit(server)
    expect(page.locator("#command")).to_contain_text("<b>length</b>,mass")
    expect(page.locator("#legend")).to_contain_text("émeu")
    assert page.locator("b").count() == 0
