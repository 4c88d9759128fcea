"""Run a network through torch.compile in training steps, and eagerly everywhere else."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any

import torch
from torch import nn


class CompiledForward:
    """Compiles `network` and every later copy of it, such as a guide or a teacher.

    `nn.Module.compile` would miss the copies, and the hooks that each step adds. Validation and
    monitoring stay eager, since each of their shapes and modes would be compiled anew.
    """

    def __init__(self, network: nn.Module) -> None:
        self._is_active = False
        eager = type(network).forward
        compiled = torch.compile(eager)

        def forward(own: nn.Module, *inputs: Any, **options: Any) -> Any:
            return (compiled if self._is_active else eager)(own, *inputs, **options)

        network.forward = MethodType(forward, network)  # deepcopy binds a method to the copy

    @contextmanager
    def active(self) -> Iterator[None]:
        self._is_active = True
        try:
            yield
        finally:
            self._is_active = False
