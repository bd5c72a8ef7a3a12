"""`diffint analyze` and its report."""

import html
import json

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from diffint.cli.analyze import analyze
from diffint.geometry import measure

NAMES = ["<b>bold</b>", "a & b", "{{ 6 * 7 }}"]


def run(*arguments):
    app = typer.Typer()
    app.command()(analyze)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def table(tmp_path):
    frame = pd.DataFrame(measure("sphere", 2).sample(400).numpy(), columns=NAMES)
    frame.assign(**{"<i>kind</i>": "a", "id": np.arange(400)}).to_csv(
        path := tmp_path / "R&D's data.csv", index=False
    )
    return path


def test_json(table):
    record = json.loads(run(table, "--json", "--q", 6, "--seed", 1))
    assert [record[key] for key in ("n", "D", "q", "seed", "used")] == [400, 3, 6, 1, NAMES]
    for method in ("mle", "twonn", "wasserstein"):
        assert record["dimension"][method]["value"] == pytest.approx(2, abs=0.4)


def test_the_summary_names_the_columns_chosen(table):
    assert "2 of 5 columns: 'a & b', '{{ 6 * 7 }}'" in run(table, "--columns", ",".join(NAMES[1:]))


def test_names_stay_text_in_the_report(table, tmp_path):
    run(table, "--report", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    for name in (*NAMES, "<i>kind</i>", table.name):
        assert name in html.unescape(page)
    for markup in ("<b>bold", "<i>kind", "R&D"):
        assert markup not in page


def test_the_report_cannot_replace_the_data(table):
    with pytest.raises(ValueError, match="--report must name a file ending in"):
        run(table, "--report", table)
