"""Frozen copies of a network, and moving averages of its weights."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

Network = TypeVar("Network", bound=nn.Module)
is_compiling = getattr(torch.compiler, "is_compiling", lambda: False)  # from torch 2.3


def frozen_copy(network: Network) -> Network:
    """Copy a network into evaluation mode, without gradients or statistics that move."""
    clone = copy.deepcopy(network)
    clone.requires_grad_(False)
    clone.eval()  # not chained: mmseg's ResNet.train returns None
    for layer in clone.modules():
        if isinstance(layer, _BatchNorm):
            layer.track_running_stats = False
    return clone


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Run in evaluation mode and without gradients, then give each layer its own mode back."""
    modes = {layer: layer.training for layer in network.modules()}
    for layer in modes:
        layer.training = False
    try:
        with torch.no_grad():
            yield
    finally:
        for layer, mode in modes.items():
            layer.training = mode


class MovingAverage:
    """Moves the parameters of `average` towards those of the same name in `model`."""

    def __init__(self, average: nn.Module, model: nn.Module, with_buffers: bool = False) -> None:
        parameters = dict(model.named_parameters())
        pairs = [(own, parameters[name]) for name, own in average.named_parameters()]
        self._parameters = [(own, other) for own, other in pairs if other.requires_grad]
        # Buffers are looked up at each update, because `.to()` replaces them.
        layers = dict(model.named_modules())
        self._buffers = [
            (layer, layers[path], name)
            for path, layer in average.named_modules()
            for name, buffer in layer.named_buffers(recurse=False)
            if with_buffers and buffer.is_floating_point()
        ]

    @torch.no_grad()
    def update(self, momentum: float) -> None:
        pairs: list[tuple[torch.Tensor, torch.Tensor]] = [
            *self._parameters,
            *((getattr(own, name), getattr(other, name)) for own, other, name in self._buffers),
        ]
        # In groups, so that the differences never take a whole network's memory.
        for start in range(0, len(pairs), 32):
            averages, latest = map(list, zip(*pairs[start : start + 32], strict=True))
            if _is_known_finite(latest):
                torch._foreach_lerp_(averages, latest, 1 - momentum)
                continue
            gaps = torch._foreach_sub(latest, averages)
            for gap in gaps:
                gap.nan_to_num_(0, 0, 0)
            torch._foreach_add_(averages, gaps, alpha=1 - momentum)


def _is_known_finite(tensors: list[torch.Tensor]) -> bool:
    """Asking is cheap on a CPU, but would stall a GPU and split a compiled graph."""
    if tensors[0].device.type != "cpu" or is_compiling():
        return False
    return bool(torch.stack([each.sum() for each in tensors]).isfinite().all())
