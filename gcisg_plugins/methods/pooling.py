"""Turn feature maps into rows: the patch grid and the five poolings."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

ImageSizes = Sequence[Sequence[int]]


def at_least_float32(values: Tensor, layout: torch.memory_format = torch.preserve_format) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32), memory_format=layout)


def _scaled_to_peak_one(rows: Tensor) -> Tensor:
    """Keep squares from overflowing. An all-zero row stays zero and gets no gradient."""
    peak = rows.detach().abs().amax(dim=-1, keepdim=True)
    return rows / peak.masked_fill(peak < 1e-20, torch.inf)


def unit(rows: Tensor) -> Tensor:
    """Scale each row to length 1."""
    return torch.nn.functional.normalize(_scaled_to_peak_one(rows), dim=-1)


def average_pool(maps: Tensor) -> Tensor:
    """The mean over positions. Unlike `mean`, a sum's gradient is a view, not a whole map."""
    return maps.sum((2, 3)) / (maps.shape[2] * maps.shape[3])


def attention_pool(maps: Tensor, attention_from: Tensor | None = None) -> Tensor:
    """Pool (N, C, H, W) to (N, C), weighting each position by its likeness to the map's mean."""
    cells = maps.flatten(2).transpose(1, 2)
    judges = cells if attention_from is None else attention_from.flatten(2).transpose(1, 2)
    # The ReLU changes nothing on a CNN's maps. On a transformer's, it keeps the weights in
    # [0, 1] where positive and negative scores would cancel in the denominator.
    scores = (_scaled_to_peak_one(judges.sum(1, keepdim=True)) @ judges.mT).relu()
    weights = torch.nn.functional.normalize(_scaled_to_peak_one(scores), p=1, dim=-1)
    return (weights @ cells).squeeze(1)


POOLINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "sap": attention_pool,
    "np": lambda maps: maps.flatten(1),
    "gap": average_pool,
    "cp": lambda maps: maps.sum(1).flatten(1),
    "sp": lambda maps: torch.cat([maps.sum(2), maps.sum(3)], dim=2).flatten(1),
}


def _grid_shape(maps: Tensor, grid: int) -> tuple[int, int]:
    return min(grid, maps.shape[2]), min(grid, maps.shape[3])


def _overlap_to_divide(cells: Tensor, dim: int, parts: int) -> Tensor:
    """Repeat a few lines, so that `parts` evenly spread windows of one size cover the axis."""
    length = cells.shape[dim]
    if length % parts == 0:
        return cells
    window = -(-length // parts)
    starts = torch.arange(parts, device=cells.device) * (length - window) // (parts - 1)
    lines = starts[:, None] + torch.arange(window, device=cells.device)
    return cells.index_select(dim, lines.flatten())


def cut_patches(maps: Tensor, grid: int) -> Tensor:
    """Cut (N, C, H, W) into (N * grid * grid, C, h, w), in float32 and in reading order."""
    down, across = _grid_shape(maps, grid)
    cells = _overlap_to_divide(_overlap_to_divide(maps.permute(0, 2, 3, 1), 1, down), 2, across)
    patches = cells.unflatten(2, (across, -1)).unflatten(1, (down, -1)).transpose(2, 3)
    patches = at_least_float32(patches, torch.contiguous_format)  # one copy does both
    return patches.flatten(0, 2).permute(0, 3, 1, 2)


def patches_inside(
    maps: Tensor, grid: int, padded_size: Sequence[int], image_sizes: ImageSizes
) -> Tensor:
    """Mark the rows of `cut_patches` whose centre lies in the image, not in batch padding."""
    down, across = _grid_shape(maps, grid)
    inside = torch.zeros(len(maps), down, across, dtype=torch.bool)
    for marks, (height, width) in zip(inside, image_sizes, strict=True):
        rows = max(1, int(down * height / padded_size[0] + 0.5))
        columns = max(1, int(across * width / padded_size[1] + 0.5))
        marks[:rows, :columns] = True
    return inside.flatten().to(maps.device, non_blocking=True)
