"""Every page of the built book, in Chromium with no network."""

import os
from pathlib import Path

import pytest

SITE = Path(
    os.environ.get("DIFFINT_BOOK_HTML", Path(__file__).parents[2] / "_build/html")
).resolve()
# index.html only redirects, and folders such as _static hold templates.
PAGES = [
    name
    for name in sorted(path.relative_to(SITE).as_posix() for path in SITE.rglob("*.html"))
    if not name.startswith("_") and name != "index.html"
]

UNFOLD = """() => {
  for (const node of document.querySelectorAll('article details')) node.open = true;
  for (const node of document.querySelectorAll('.toggle-hidden')) {
    node.classList.remove('toggle-hidden');
  }
}"""
UNRENDERED = r"""() => {
  const texts = [...document.querySelectorAll('article [role=img]')].map(node => node.ariaLabel);
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    const verbatim = node.parentElement.closest('pre, code, script, style, mjx-container');
    if (!verbatim) texts.push(node.data);
  }
  const errors = [...document.querySelectorAll('mjx-merror')].map(node => node.dataset.mjxError);
  return [...errors, ...texts.filter(text => /\\[a-zA-Z(\[]|\$|:::|[_^]\{/.test(text))];
}"""


def unrendered(tab):
    """TeX errors, and TeX or directives left in the text."""
    return tab.page.evaluate(UNRENDERED)


def dead_sliders(tab):
    """The sliders that show one and the same picture at their start, middle and end."""
    dead = []
    for figure in tab.page.locator(".diffint-explorer").all():
        for slider in figure.get_by_role("slider").all():
            start, last = slider.input_value(), int(slider.get_attribute("max"))
            pictures = set()
            for place in (0, last // 2, last, start):
                slider.fill(str(place))
                pictures.add(tab.picture(figure))
            if len(pictures) == 1:
                dead.append(slider.get_attribute("aria-label"))
    return dead


@pytest.fixture(scope="module", params=PAGES or [None])
def path(request):
    assert request.param, f"there is no book in {SITE}: run `make book`"
    return SITE / request.param


@pytest.fixture(scope="module")
def opened(path, new_tab):
    tab = new_tab()
    tab.open(path)
    tab.page.evaluate(UNFOLD)
    tab.settle()
    yield tab
    tab.page.close()


def test_page_is_under_3_mb(path):
    assert path.stat().st_size < 3_000_000


def test_all_mathematics_renders(opened):
    assert unrendered(opened) == []


def test_every_slider_changes_its_figure(opened):
    assert dead_sliders(opened) == []


def test_every_figure_has_a_caption(opened):
    bare = opened.page.locator(".diffint-figure:not(:has(figcaption))")
    assert [
        figure.get_by_role("img").first.get_attribute("aria-label") for figure in bare.all()
    ] == []


def test_arrow_keys_move_a_slider_and_do_not_turn_the_page(opened, path):
    for slider in opened.page.get_by_role("slider").all()[:1]:
        for key in ("Home", "ArrowRight", "ArrowLeft", "ArrowRight"):
            slider.press(key)
        assert slider.input_value() == "1"
    opened.settle()
    assert opened.page.url == path.as_uri()


def test_figures_follow_the_dark_theme(opened):
    figures = opened.page.locator(".diffint-explorer").all()[:1]
    light = [opened.picture(figure) for figure in figures]
    opened.page.evaluate("document.documentElement.dataset.theme = 'dark'")
    opened.settle()
    assert all(opened.picture(figure) not in light for figure in figures)
    inks = opened.page.locator("body, .diffint-figure").evaluate_all(
        "nodes => nodes.map(node => getComputedStyle(node).color.match(/\\d+/g).map(Number))"
    )
    assert min(min(ink[:3]) for ink in inks) > 150


def test_nothing_overflows_a_phone(opened):
    opened.resize(390)
    assert opened.overflow() <= 0
    # The theme hides what sticks out of the article, so the page's own width is not enough.
    cut_off = opened.page.evaluate("""() => {
      const scrolls = node => node.tagName !== 'ARTICLE' &&
        (getComputedStyle(node).overflowX === 'auto' || scrolls(node.parentElement));
      return [...document.querySelectorAll('article :is(figure, table, img, mjx-container, code)')]
        .filter(node => node.getBoundingClientRect().right > innerWidth + 1)
        .filter(node => !scrolls(node.parentElement))
        .map(node => node.textContent.slice(0, 80));
    }""")
    assert cut_off == []


def test_no_console_error_and_no_outside_request(opened):
    assert opened.errors == []
    assert opened.outside == []


def test_index_lands_on_the_welcome_page(tab):
    tab.page.goto((SITE / "index.html").as_uri(), wait_until="commit")
    tab.page.wait_for_url("**/book/welcome.html")
    assert tab.page.locator("article h1").count() == 1


def test_the_checks_notice_faults(tab, tmp_path):
    from diffint.figures import Explorer, Line, Panel

    explorer = Explorer(lambda a, b: [Panel(Line([0, 1], [0, a])), f"{b}"], a=[1, 2], b=[1, 2])
    page = tmp_path / "faulty.html"
    page.write_text(
        f"<meta charset=utf-8><article><p>$x</p><p>\\(y\\)</p>{explorer.to_html()}</article>",
        encoding="utf-8",
    )
    tab.open(page)
    assert dead_sliders(tab) == ["b"]
    assert unrendered(tab) == ["$x", r"\(y\)"]
