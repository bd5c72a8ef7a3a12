"""The chapters, and an explorer, in real JupyterLab, served on the loopback interface."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import expect

CELLS = [
    """
from diffint.figures import Explorer, Line, Panel, plot
explorer = Explorer(lambda k: Panel(Line([0, 1], [0, k])), k=[10, 20, 30])
explorer
""",
    "plot(Panel(Line([0, 1], [0, 1])), caption='A static figure.')",
    "print('the kernel has', explorer.values)\nexplorer.values = {'k': 30}",
]
PATIENCE_MS = 120_000
ROOT = Path(__file__).parents[2]
CHAPTERS = sorted([*ROOT.glob("book/*.ipynb"), *ROOT.glob("book/guides/*.ipynb")])
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "docmanager-extension/plugin": {"autosave": False},
    "apputils-extension/notification": {"fetchNews": "false"},
}
UNRENDERED = r"""() => {
  const found = [...document.querySelectorAll('.jp-MarkdownCell:not(.jp-mod-rendered)')]
    .map(cell => cell.textContent);
  for (const cell of document.querySelectorAll('.jp-MarkdownCell')) {
    const walker = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const {data, parentElement} = walker.currentNode;
      const raw = /\\[a-zA-Z]|\$|:::|\?\?|Unknown (Directive|Role)/i.test(data);
      if (raw && !parentElement.closest('pre, code, .katex, .cm-editor')) found.push(data);
    }
    found.push(...[...cell.querySelectorAll('.katex-error, cite')].map(node => node.textContent));
  }
  return found;
}"""
ASK_KERNEL = """async expression => {
  const {kernel} = jupyterapp.shell.currentWidget.sessionContext.session;
  const request = {code: '', silent: true, user_expressions: {expression}};
  const reply = await kernel.requestExecute(request).done;
  return reply.content.user_expressions.expression.data['text/plain'];
}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The address and token of a server whose settings all lie in a temporary folder."""
    tmp_path = tmp_path_factory.mktemp("lab")
    for name in ("book", "data"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name, values in SETTINGS.items():
        file = tmp_path / f"JUPYTER_CONFIG_DIR/lab/user-settings/@jupyterlab/{name}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.with_suffix(".jupyterlab-settings").write_text(json.dumps(values))
    notebook = new_notebook(cells=[new_code_cell(source.strip()) for source in CELLS])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "figure.ipynb")
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    token = secrets.token_hex()
    environment = {name: str(tmp_path / name) for name in folders} | {"JUPYTER_TOKEN": token}
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--expose-app-in-browser",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    log = tmp_path / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *options],
            cwd=tmp_path,
            env=os.environ | environment,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while "is running at" not in log.read_text():
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        (record,) = (tmp_path / "JUPYTER_RUNTIME_DIR").glob("jpserver-*.json")
        yield json.loads(record.read_text())["url"], token
    finally:
        process.terminate()
        process.wait()


@pytest.fixture
def open_notebook(server, new_tab):
    """Opens a notebook alone, with a fresh kernel."""
    address, token = server
    tab = new_tab(address)

    def open_alone(name):
        tab.page.set_default_timeout(PATIENCE_MS)
        tab.page.goto(f"{address}lab/tree/{name}?token={token}&reset")
        kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        tab.page.wait_for_function(f"{kernel}?.status === 'idle'")
        return tab

    yield open_alone
    tab.page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
    tab.page.close()
    assert tab.outside == []


@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)
def test_a_chapter_runs_and_reads_well(path, open_notebook):
    tab, cells = open_notebook(path.relative_to(ROOT).as_posix()), nbformat.read(path, 4).cells
    page, text = tab.page, "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')") is True

    expect(page.locator(".jp-MarkdownCell .katex").first).to_be_attached()
    assert page.evaluate(UNRENDERED) == []
    exercises = page.get_by_title("Link to this Exercise")
    expect(exercises).to_have_count(text.count(":::{exercise}"))

    stored = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    figures = page.locator(".diffint-explorer")
    explorers = sum(data.get("text/plain", "").startswith("<Explorer") for data in stored)
    expect(figures).to_have_count(explorers, timeout=PATIENCE_MS)
    settings = "[shown.values for shown in Out.values() if type(shown).__name__ == 'Explorer']"
    for figure in figures.all():
        before, slider = page.evaluate(ASK_KERNEL, settings), figure.get_by_role("slider").first
        slider.press("End" if slider.input_value() == "0" else "Home")
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while page.evaluate(ASK_KERNEL, settings) == before:
            assert time.monotonic() < deadline, "the slider did not reach the kernel"


def test_a_slider_and_the_kernel_follow_each_other(open_notebook):
    tab = open_notebook("figure.ipynb")
    page = tab.page

    def run(command, **arguments):
        page.evaluate("([c, a]) => void jupyterapp.commands.execute(c, a)", [command, arguments])

    run("notebook:run-cell-and-select-next")
    figure = page.locator(".diffint-explorer")
    slider = figure.get_by_role("slider", name="k")
    slider.wait_for()
    run("notebook:run-cell-and-select-next")
    page.get_by_role("figure", name="A static figure.").locator("svg").first.wait_for()

    pictures = [tab.picture(figure)]
    slider.press("ArrowUp")
    pictures.append(tab.picture(figure))
    page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex = 2")
    run("notebook:run-cell")
    page.get_by_text("the kernel has {'k': 20}").wait_for()
    expect(slider).to_have_attribute("aria-valuetext", "30", timeout=PATIENCE_MS)
    pictures.append(tab.picture(figure))
    assert len(set(pictures)) == 3

    run("apputils:change-theme", theme="JupyterLab Dark")
    page.wait_for_function(
        """() => {
          const canvas = document.querySelector('.diffint-explorer canvas');
          return canvas.getContext('2d').fillStyle.startsWith('#ffffff');
        }"""
    )
