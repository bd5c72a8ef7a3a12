import shutil

import pytest
from playwright.sync_api import sync_playwright

PICTURE = "figure => [...figure.querySelectorAll('canvas')].map(c => c.toDataURL()).join()"


class Tab:
    """A page that can reach only files and one local server, and records what goes wrong."""

    def __init__(self, browser, server=None):
        self.page = browser.new_page(viewport={"width": 1400, "height": 900})
        self.errors, self.outside = [], []
        allowed = ("file:", "data:", "blob:", *([server] if server else []))
        self.page.route(lambda url: not url.startswith(allowed), self._block)
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", self._log)

    def _block(self, route):
        self.outside.append(route.request.url)
        route.abort()

    def _log(self, message):
        if message.type == "error":
            self.errors.append(f"{message.text} {message.location['url']}")

    def open(self, path):
        """Loads a file, and waits for its mathematics and its explorers."""
        self.page.goto(path.as_uri())
        self.page.evaluate("window.MathJax?.startup?.promise")
        self.page.wait_for_function("!document.querySelector('diffint-explorer:not(:has(figure))')")
        self.settle()

    def resize(self, width):
        self.page.set_viewport_size({"width": width, "height": 900})
        self.settle()

    def settle(self):
        """Lets a change of size or theme reach the canvases."""
        for _ in range(4):
            self.page.evaluate("new Promise(requestAnimationFrame)")

    def picture(self, figure):
        return figure.evaluate(PICTURE)

    def overflow(self):
        """By how many pixels the page scrolls sideways."""
        return self.page.evaluate("document.documentElement.scrollWidth - innerWidth")


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "the browser tests need chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="session")
def new_tab(browser):
    return lambda server=None: Tab(browser, server)


@pytest.fixture
def tab(new_tab):
    """A tab that must end its test with no error and no outside request."""
    opened = new_tab()
    yield opened
    opened.page.close()
    assert opened.errors == []
    assert opened.outside == []
