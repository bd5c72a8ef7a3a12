"""An explorer in real JupyterLab, served on the loopback interface."""

import json
import os
import secrets
import subprocess
import sys
import time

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


@pytest.fixture
def server(tmp_path):
    """The address and token of a server whose settings all lie in a temporary folder."""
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


def test_a_slider_and_the_kernel_follow_each_other(server, new_tab):
    address, token = server
    tab = new_tab(address)
    page = tab.page
    page.set_default_timeout(PATIENCE_MS)
    page.goto(f"{address}lab/tree/figure.ipynb?token={token}")
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
    )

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
    assert tab.outside == []
    page.close()
