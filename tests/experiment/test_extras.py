import sys
import tomllib
from pathlib import Path

import pytest

from diffint.experiment.extras import EXTRAS, import_extra

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))


@pytest.mark.parametrize("extra", EXTRAS)
def test_a_missing_extra_names_a_command_that_needs_no_clone(extra, monkeypatch):
    (requirement,) = PROJECT["project"]["optional-dependencies"][extra]
    monkeypatch.setitem(sys.modules, EXTRAS[extra][0], None)
    with pytest.raises(ValueError, match="is not installed") as refusal:
        import_extra(extra)
    assert str(refusal.value).endswith(f'run pip install "{requirement}"')
