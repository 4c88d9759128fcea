"""Run a network on overlapping windows: a transformer blurs images far larger than its crops."""

from collections.abc import Callable, Sequence
from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import pad


def in_windows(
    network: Callable[[Tensor], Tensor], images: Tensor, size: Sequence[int], stride: Sequence[int]
) -> Tensor:
    """The mean of `network`'s maps over windows placed as MMSegmentation's `slide` mode does.

    The maps may be smaller than their windows, by a whole factor that divides every length.
    """
    rows, columns = (int(side) for side in images.shape[2:])
    height, width = min(size[0], rows), min(size[1], columns)
    tops = [*range(0, rows - height, stride[0]), rows - height]
    lefts = [*range(0, columns - width, stride[1]), columns - width]
    corners = list(product(tops, lefts))
    if len(corners) == 1:
        return network(images)
    maps = network(torch.cat([images[..., y : y + height, x : x + width] for y, x in corners]))
    shape = [int(each) for each in maps.shape[1:]]
    shrink = height // shape[1]
    margins = [
        [each // shrink for each in (x, columns - width - x, y, rows - height - y)]
        for y, x in corners
    ]
    pieces = maps.reshape(len(corners), -1, *shape)
    total = sum(pad(pieces[index], margin) for index, margin in enumerate(margins))
    covers = [pad(maps.new_ones(shape[1:]), margin) for margin in margins]
    return total / torch.stack(covers).sum(0)
