import os
import subprocess
import sys

import pytest
import torch

from diffint import onednn, processor
from diffint.diffusion.precision import has_fast_bfloat16


@pytest.mark.parametrize(
    ("name", "vectors", "instructions", "gains"),
    [
        ("AMD EPYC", "AVX512", ["avx512_bf16"], True),
        ("AMD EPYC", "AVX2", ["avx512_bf16"], False),
        ("AMD EPYC", "AVX512", [], False),
        ("Intel Xeon", "AVX512", ["avx512_bf16"], False),
        ("Intel Xeon", "AVX512", ["avx512_bf16", "amx_bf16"], True),
    ],
)
def test_bfloat16_is_used_only_where_it_beats_float32(
    name, vectors, instructions, gains, monkeypatch
):
    found = {key: key in instructions for key in ("avx512_bf16", "amx_bf16")} | {"cpu_name": name}
    assert found.keys() <= torch.cpu.get_capabilities().keys() or not onednn.accepts(torch.zeros(1))
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: found)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: vectors)
    assert has_fast_bfloat16(torch.device("cpu")) == gains


def test_an_arm_processor_gets_none_of_the_x86_kernels(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"architecture": "arm64"})
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "DEFAULT")
    assert not processor.gains_from_bfloat16()
    assert not processor.multiplies_bytes.__wrapped__()
    assert not onednn.outruns_torch(torch.zeros(1))


@pytest.mark.skipif(not processor.multiplies_bytes(), reason="needs AVX-512 VNNI")
@pytest.mark.parametrize("instructions", ["ALL", "AVX512_CORE", "AVX2"])
def test_bytes_are_multiplied_exactly_or_not_at_all(instructions):
    program = """if True:
        import torch
        from diffint import processor
        torch.manual_seed(0)
        shapes = [(1, 70), (256, 70), (33, 2400)]
        factors = [127 * torch.randn(n + 999, D).sign().char() for n, D in shapes]
        exact = (
            torch.equal(torch._int_mm(x[999:], x.T).double(), x[999:].double() @ x.T.double())
            for x in factors
        )
        assert all(exact) or not processor.multiplies_bytes()"""
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": instructions}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
