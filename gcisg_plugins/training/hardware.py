"""Choices that follow from the machine."""

import ctypes
import platform
import random
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch


def default_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16; emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    is_native = getattr(torch.cpu, "_is_avx512_bf16_supported", None)  # absent from old torch
    return device.type == "cpu" and is_native is not None and is_native()


def bfloat16_where_native(device: torch.device) -> AbstractContextManager[object]:
    """Autocast to bfloat16, unless the hardware lacks it or the host's own AMP is on."""
    if not has_bfloat16(device) or torch.is_autocast_enabled():
        return nullcontext()
    return torch.autocast(device.type, torch.bfloat16)


def keep_freed_memory() -> None:
    """Stop glibc from returning each large tensor to the system and faulting it in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(mmap_max, 0)


def seed_step(seed: int, step: int, rank: int) -> None:
    """Seed every generator from the step, so that a resumed run draws what it would have drawn."""
    state = int(np.random.SeedSequence([seed, step, rank]).generate_state(1)[0])
    random.seed(state)
    np.random.seed(state)
    torch.default_generator.manual_seed(state)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(state)


def fused_if_possible(optimiser: type) -> dict[str, bool]:
    """The option that updates all parameters in one kernel. The CPU has it from torch 2.4."""
    is_fusable = optimiser in (torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW)
    return {"fused": True} if is_fusable and torch.__version__ >= "2.4" else {}


def keep_own_kernel(optimiser: torch.optim.Optimizer) -> None:
    """Stop a checkpoint from restoring its `fused`: it may come from another version of torch."""

    def before_loading(own: torch.optim.Optimizer, state: dict[str, Any]) -> dict[str, Any]:
        kernel = {key: own.defaults.get(key) for key in ("fused", "foreach")}
        return {**state, "param_groups": [group | kernel for group in state["param_groups"]]}

    if "fused" in optimiser.defaults:
        optimiser.register_load_state_dict_pre_hook(before_loading)
