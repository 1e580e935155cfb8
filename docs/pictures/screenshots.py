"""The two pages, and a run in a terminal, as Chromium shows them."""

import html
import os
import shutil
import subprocess
import sys
import threading

from playwright.sync_api import sync_playwright

import nnkit
from nnkit.drawing import DrawingServer
from nnkit.playground import PlayServer

FOUR = [(0.27, 0.28), (0.11, 0.57), (0.41, 0.57)], [(0.32, 0.32), (0.31, 0.78)]
TWO = [
    (0.57, 0.39),
    (0.66, 0.3),
    (0.78, 0.32),
    (0.81, 0.45),
    (0.7, 0.62),
    (0.55, 0.77),
    (0.87, 0.77),
]


def opened(browser, server, address, width, height):
    threading.Thread(target=server.serve_forever, daemon=True).start()
    page = browser.new_page(viewport={"width": width, "height": height})
    page.goto(server.url + address)
    return page


def take(folder):
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        address = "#data=spirals&layer=8+formula:(sin(z))&layer=6+tanh&lr=0.02"
        page = opened(browser, PlayServer(), address, 1280, 860)
        page.click("#play")
        page.wait_for_timeout(4000)
        page.click("#play")
        page.screenshot(path=folder / "play.png")

        page = opened(browser, DrawingServer(nnkit.train("mnist", preset="accurate")), "", 760, 600)
        pad = page.locator("#pad").bounding_box()
        for stroke in *FOUR, TWO:
            for i, (x, y) in enumerate(stroke):
                page.mouse.move(pad["x"] + x * pad["width"], pad["y"] + y * pad["height"])
                if i == 0:
                    page.mouse.down()
            page.mouse.up()
        page.wait_for_timeout(500)
        page.screenshot(path=folder / "draw.png")

        words = ["run", "mnist", "--activation", "sigmoid"]
        command, environment = (
            [sys.executable, "-m", "nnkit", *words],
            os.environ | {"COLUMNS": "90"},
        )
        text = f"$ nnkit {' '.join(words)}\n" + subprocess.check_output(
            command, text=True, env=environment
        )
        style = (
            "display: inline-block; margin: 0; padding: 16px; background: #11151b; color: #e6eaf0"
        )
        page = browser.new_page()
        page.set_content(f'<pre style="{style}">{html.escape(text)}</pre>')
        page.locator("pre").screenshot(path=folder / "run.png")
