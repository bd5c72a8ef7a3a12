"""book/reference/paper.md covers the whole paper, and names only what exists."""

import re
from pathlib import Path
from pkgutil import resolve_name

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "book/reference/paper.md").read_text(encoding="utf-8")
STATEMENTS = {
    "Assumption": [1, 2],
    "Definition": [*range(1, 9), 18],
    "Proposition": [9, 11, 19],
    "Theorem": [10, 13, 17],
    "Corollary": [15, 25],
    "Lemma": [12, 14, 16, *range(20, 25), *range(26, 39)],
}


def test_every_numbered_statement_has_one_row():
    rows = re.findall(r"^\| \*\*(\w+) (\d+)\.\*\*", PAGE, flags=re.MULTILINE)
    expected = [(kind, str(n)) for kind, numbers in STATEMENTS.items() for n in numbers]
    assert sorted(rows) == sorted(expected)
    assert len(rows) == 38 + 2


def test_every_named_function_exists():
    names = re.findall(r"`(\w+\.[\w.]+)`", PAGE)
    assert len(names) > 10
    for name in names:
        resolve_name(f"diffint.{name}")


def test_every_named_test_exists_and_every_counterexample_is_named():
    def defined(pattern):
        text = "\n".join(path.read_text(encoding="utf-8") for path in ROOT.glob(pattern))
        return set(re.findall(r"^def (test_\w+)", text, flags=re.MULTILINE))

    named = set(re.findall(r"`(test_\w+)`", PAGE))
    assert named - defined("tests/**/test_*.py") == set()
    assert defined("tests/theory/test_counterexamples.py") - named == set()
