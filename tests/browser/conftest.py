import os
import shutil
import threading

import pytest


@pytest.fixture
def serve():
    """Starts a server, and stops it after the test."""
    servers = []

    def start(server):
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    names = os.environ.get("CHROMIUM", "chromium"), "chromium-browser"
    if not (chromium := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("no Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def expect(browser):
    return pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def visit(browser):
    """Opens a page, which must raise no error, name its controls, and ask no other address."""
    pages, faults = [], []

    def open_page(server, address="", **device):
        pages.append(page := browser.new_page(**device))
        own = server.url, f"blob:{server.url}"
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(server.url + address)
        return page

    yield open_page
    for page in pages:
        nodes = page.context.new_cdp_session(page).send("Accessibility.getFullAXTree")["nodes"]
        roles = "button", "combobox", "slider", "textbox", "spinbutton", "image", "progressbar"
        faults += [
            n for n in nodes if n.get("role", {}).get("value") in roles and not n["name"]["value"]
        ]
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.close()
    assert faults == []
