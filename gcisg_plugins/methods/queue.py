"""A first-in, first-out store of past keys, equal on every process."""

import torch
import torch.distributed as dist
from torch import Tensor, nn

from gcisg_plugins.methods.pooling import unit


def process_count() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def gather(values: Tensor) -> Tensor:
    """Stack every process's tensor, in rank order. Shapes must agree."""
    parts = [torch.empty_like(values) for _ in range(process_count())]
    dist.all_gather(parts, values.contiguous())
    return torch.stack(parts)


class KeyQueue(nn.Module):
    rows: Tensor
    pointer: Tensor

    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        # A fixed seed: the hosts seed each process differently and do not broadcast buffers.
        seeded = torch.Generator().manual_seed(0)
        self.register_buffer("rows", unit(torch.randn(length, width, generator=seeded)))
        self.register_buffer("pointer", torch.zeros((), dtype=torch.long))

    @torch.no_grad()
    def push(self, keys: Tensor, keep: Tensor | None = None, capacity: int = 0) -> None:
        """Add the kept, finite keys of all processes, overwriting the oldest.

        Processes pass equally many keys, or a common `capacity` that none exceeds.
        """
        keys = keys.to(self.rows.dtype)
        if keep is not None:
            keys = keys.where(keep[:, None], torch.nan)
        if process_count() > 1:
            missing = max(0, capacity - len(keys))
            keys = gather(nn.functional.pad(keys, (0, 0, 0, missing), value=torch.nan))
            keys = keys.flatten(0, 1)
        # Sorting the good keys to the front keeps every shape fixed, so a GPU need not wait.
        good = keys.isfinite().all(1)
        count, length = good.sum(), len(self.rows)
        order = (~good).byte().argsort(stable=True)
        newest = (count - length).clamp(min=0) + torch.arange(
            min(len(keys), length), device=keys.device
        )
        slots = (self.pointer + newest) % length
        self.rows[slots] = keys[order[newest]].where((newest < count)[:, None], self.rows[slots])
        self.pointer.add_(count).remainder_(length)
