"""How long each slider of the built book takes to redraw its figure, in Chromium.

make book && python benchmarks/sliders.py
"""

import shutil
import statistics
from pathlib import Path

from playwright.sync_api import sync_playwright

SITE = Path(__file__).resolve().parents[1] / "_build/html/book"
# From the move to the end of the next frame, for about ten places along each slider.
MOVES = """async slider => {
  const painted = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  slider.scrollIntoView({behavior: 'instant'});
  const times = [], stride = Math.ceil(slider.max / 10);
  for (let place = 0; place <= slider.max; place += stride) {
    await painted();
    const start = performance.now();
    slider.value = place;
    slider.dispatchEvent(new Event('input', {bubbles: true}));
    await painted();
    times.push(performance.now() - start);
  }
  return times;
}"""

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    for path in sorted(SITE.rglob("*.html")):
        page.goto(path.as_uri())
        page.evaluate("window.MathJax?.startup?.promise")
        page.wait_for_function("!document.querySelector('diffint-explorer:not(:has(figure))')")
        if sliders := [slider.evaluate(MOVES) for slider in page.get_by_role("slider").all()]:
            print(
                f"{path.stem:<26}{path.stat().st_size / 1e6:5.1f} MB {len(sliders):3} sliders; the "
                f"slowest takes {max(map(statistics.median, sliders)):.0f} ms in the median, "
                f"and the slowest move {max(map(max, sliders)):.0f} ms"
            )
