"""RandAugment (Cubuk et al., 2020) on a whole batch, with torchvision's operations and scales."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample
from torchvision.transforms.v2 import functional as operations

from gcisg_plugins.augment.colour import recolour

# Takes images, a level in [0, 1] and a sign per image.
Operation = Callable[[Tensor, float, Tensor], Tensor]


def _colour(factor: int) -> Operation:
    def apply(images: Tensor, level: float, signs: Tensor) -> Tensor:
        factors = torch.ones(3, len(images))
        factors[factor] += 0.9 * level * signs
        return recolour(images, factors[0], factors[1], factors[2], hue=torch.zeros(len(images)))

    return apply


def _sharpness(images: Tensor, level: float, signs: Tensor) -> Tensor:
    smooth = images.clone()
    neighbours = torch.nn.functional.avg_pool2d(images, 3, stride=1, divisor_override=1)
    smooth[..., 1:-1, 1:-1] = (neighbours + 4 * images[..., 1:-1, 1:-1]) / 13
    factors = (1 + 0.9 * level * signs).to(images, non_blocking=True)
    return smooth.lerp(images, factors[:, None, None, None]).clamp_(0, 1)


def _autocontrast(images: Tensor, level: float, signs: Tensor) -> Tensor:
    low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
    return ((images - low) / (high - low)).where(high > low, images)


def _warp(images: Tensor, matrices: Tensor) -> Tensor:
    height, width = images.shape[2:]
    aspect = torch.tensor([[1, height / width, 1], [width / height, 1, 1]])
    matrices = (matrices * aspect).to(images, non_blocking=True)
    grid = affine_grid(matrices, list(images.shape), align_corners=False)
    return grid_sample(images, grid, align_corners=False)


def _skew(row: int, column: int, most: float) -> Operation:
    def apply(images: Tensor, level: float, signs: Tensor) -> Tensor:
        matrices = torch.eye(2, 3).repeat(len(images), 1, 1)
        matrices[:, row, column] = most * level * signs
        return _warp(images, matrices)

    return apply


def _rotate(images: Tensor, level: float, signs: Tensor) -> Tensor:
    angles = math.radians(30) * level * signs
    cos, sin, zero = angles.cos(), angles.sin(), torch.zeros_like(angles)
    return _warp(images, torch.stack([cos, -sin, zero, sin, cos, zero], dim=1).view(-1, 2, 3))


PHOTOMETRIC: dict[str, Operation] = {
    "identity": lambda images, level, signs: images,
    "brightness": _colour(0),
    "contrast": _colour(1),
    "colour": _colour(2),
    "sharpness": _sharpness,
    "posterize": lambda images, level, signs: operations.posterize(images, 8 - round(4 * level)),
    "solarize": lambda images, level, signs: images.where(images <= 1 - level, 1 - images),
    "autocontrast": _autocontrast,
    "equalize": lambda images, level, signs: operations.equalize(images),
}
GEOMETRIC: dict[str, Operation] = {
    "shear_x": _skew(0, 1, 0.3),
    "shear_y": _skew(1, 0, 0.3),
    "translate_x": _skew(0, 2, 2 * 150 / 331),
    "translate_y": _skew(1, 2, 2 * 150 / 331),
    "rotate": _rotate,
}


@dataclass(frozen=True)
class RandAugment:
    """Apply `count` operations, drawn per image, at `magnitude` out of 30."""

    magnitude: int = 6
    count: int = 1
    geometric: bool = False

    def __call__(self, images: Tensor) -> Tensor:
        choices = [*PHOTOMETRIC.values(), *(GEOMETRIC.values() if self.geometric else ())]
        for _ in range(self.count):
            drawn, order = torch.randint(len(choices), (len(images),)).sort(stable=True)
            sizes = drawn.bincount(minlength=len(choices)).tolist()
            order = order.to(images.device, non_blocking=True)
            changed = [
                operation(group, self.magnitude / 30, torch.randint(2, (len(group),)) * 2.0 - 1)
                for operation, group in zip(choices, images[order].split(sizes), strict=True)
                if len(group)
            ]
            images = torch.empty_like(images).index_copy_(0, order, torch.cat(changed))
        return images
