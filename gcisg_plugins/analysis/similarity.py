"""Centred kernel alignment (Kornblith et al., 2019) between two sets of rows."""

from typing import Any

import torch
from torch import Tensor, nn

from gcisg_plugins.methods.copies import evaluating
from gcisg_plugins.methods.guided import stage_maps
from gcisg_plugins.methods.pooling import cut_patches

_BLOCK_ROWS = 4096


def _linear_terms(x: Tensor, y: Tensor) -> Tensor:
    """HSIC of (x, y), (x, x) and (y, y), up to one factor, with no rows-by-rows matrix."""
    blocks = list(zip(x.split(_BLOCK_ROWS), y.split(_BLOCK_ROWS), strict=True))
    means = [sum(block[side].double().sum(0) for block in blocks) / len(x) for side in (0, 1)]
    products: list[Any] = [0, 0, 0]
    for x_block, y_block in blocks:
        a, b = x_block.double() - means[0], y_block.double() - means[1]
        for index, (left, right) in enumerate(((a, b), (a, a), (b, b))):
            products[index] += left.T @ right
    return torch.stack([product.square().sum() for product in products])


def _centred_gram(rows: Tensor, kernel: str) -> Tensor:
    rows = rows.double()
    rows = rows - rows.mean(0)
    if kernel == "linear":
        return rows @ rows.T
    distances = torch.cdist(rows, rows).square_().fill_diagonal_(0)
    apart = distances[distances > 0]
    gram = distances.div_(-2 * apart.median() if len(apart) else 1).exp_()
    gram -= gram.mean(0)
    return gram.sub_(gram.mean(1, keepdim=True))


@torch.no_grad()
def cka(x: Any, y: Any, kernel: str = "linear") -> float:
    """CKA in 0-1 between two descriptions, one row each, of the same samples.

    The RBF kernel's sigma is the median distance between distinct rows; it needs memory for
    a few rows-by-rows matrices. A description that is the same for every sample scores 0.
    """
    x, y = (torch.as_tensor(each).reshape(len(each), -1) for each in (x, y))
    if kernel not in ("linear", "rbf"):
        raise ValueError(f"kernel is {kernel!r}, but must be 'linear' or 'rbf'.")
    if len(x) != len(y) or len(x) < 2:
        raise ValueError(f"CKA needs the same two or more rows twice, not {len(x)} and {len(y)}.")
    if kernel == "linear" and len(x) > max(x.shape[1], y.shape[1]):
        cross, own_x, own_y = _linear_terms(x, y)
    else:
        k, m = _centred_gram(x, kernel).flatten(), _centred_gram(y, kernel).flatten()
        cross, own_x, own_y = k @ m, k @ k, m @ m
    scale = own_x.sqrt() * own_y.sqrt()
    return 0.0 if scale == 0 else float(cross / scale)


def stage_rows(output: Any, grid: int) -> list[Tensor]:
    """One matrix per feature map in a backbone's output: a mean-pooled row per patch."""
    return [cut_patches(maps, grid).mean((2, 3)) for maps in stage_maps(output) if maps.ndim == 4]


def cka_to_guide(student: nn.Module, guide: nn.Module, inputs: Tensor, grid: int) -> list[float]:
    """Linear CKA per stage, on one batch."""
    with evaluating(student):
        own, guides = stage_rows(student(inputs), grid), stage_rows(guide(inputs), grid)
    return [cka(x, y) for x, y in zip(own, guides, strict=True) if len(x) > 1]
