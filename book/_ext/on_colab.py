"""Prepares a Colab runtime for a chapter. Each notebook's first cell runs this from a clone."""

import importlib
import os
import subprocess
import sys
import tempfile
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Colab's torch is built for its GPUs, and the rest are loaded already, so would need a restart.
KEPT = {"torch", "torchvision", "numpy", "matplotlib", "pandas", "pillow", "ipywidgets"}


def install() -> None:
    """Install the package from this clone. pip fails rather than replace anything in `KEPT`."""
    kept = [
        f"{found.name}=={found.version}" for found in distributions() if found.name.lower() in KEPT
    ]
    with tempfile.TemporaryDirectory() as scratch:
        constraints = Path(scratch, "constraints.txt")
        constraints.write_text("\n".join(kept), encoding="utf-8")
        command = [sys.executable, "-m", "pip", "install", "--constraint", constraints]
        done = subprocess.run([*command, f"{ROOT}[biggan]"], capture_output=True, text=True)
    # Colab does not show a subprocess's own output.
    if done.returncode:
        raise RuntimeError(f"pip could not install diffint:\n{done.stdout}{done.stderr}")
    importlib.invalidate_caches()


def prepare(folder: Path) -> None:
    """Install the package, allow its sliders, and move to where the chapter expects to be."""
    from google.colab import output

    install()
    output.enable_custom_widget_manager()
    os.chdir(folder)
