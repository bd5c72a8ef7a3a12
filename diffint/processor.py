"""What this machine's CPU does fast, where that decides between two kernels."""

from functools import cache

import torch


def is_intel() -> bool:
    """On Intel's CPUs torch's own products and attention, which run on MKL, are the fastest."""
    return torch.cpu.get_capabilities().get("cpu_name", "").startswith("Intel")


def gains_from_bfloat16() -> bool:
    """Intel's vector instruction for bfloat16 is slower than float32: only its tiles pay."""
    return _has("amx_bf16" if is_intel() else "avx512_bf16")


@cache
def multiplies_bytes() -> bool:
    """Whether ``torch._int_mm`` is fast and exact. Held to older instructions, oneDNN saturates."""
    largest = torch.full((64, 64), 127, dtype=torch.int8, device="cpu")
    return _has("avx512_vnni") and bool((torch._int_mm(largest, largest.T) == 64 * 127**2).all())


def _has(instructions: str) -> bool:
    in_use = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return in_use and torch.cpu.get_capabilities()[instructions]
