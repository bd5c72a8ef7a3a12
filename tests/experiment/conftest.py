import pytest

from diffint.experiment import load_spec


@pytest.fixture
def tiny():
    """Makes specs of one small cell, with changes."""

    def make(**changes):
        base = {"d": 10, "n": 64, "size": 8, "model": "relu", "steps": 60, "width": 16, "rank": 8}
        return load_spec("smoke", base | {"sampling_steps": 4} | changes)

    return make
