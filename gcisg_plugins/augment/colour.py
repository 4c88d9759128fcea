"""Colour changes as one affine map of RGB per image, so a whole batch takes one pass."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

_LUMA = (0.299, 0.587, 0.114)


def recolour(
    images: Tensor,
    brightness: Tensor,
    contrast: Tensor,
    saturation: Tensor,
    hue: Tensor,
    coverage: Tensor | None = None,
) -> Tensor:
    """Apply per-image factors (CPU tensors) to RGB images in [0, 1].

    `hue` turns colours about the grey axis, in whole turns. `coverage` is the share of each
    image that is not black padding, which the contrast's mean leaves out.
    """
    identity = torch.eye(3)
    to_grey = torch.tensor(_LUMA).expand(3, 3)
    cross = (identity.roll(1, 0) - identity.roll(-1, 0)) / math.sqrt(3)
    brightness, contrast, saturation, angle = (
        each[:, None, None] for each in (brightness, contrast, saturation, 2 * math.pi * hue)
    )
    turn = angle.cos() * identity + angle.sin() * cross + (1 - angle.cos()) / 3
    per_pixel = turn @ (to_grey + saturation * (identity - to_grey)) * brightness * contrast
    per_mean = brightness * (1 - contrast) * to_grey
    if coverage is not None:
        per_mean = per_mean / coverage[:, None, None]
    per_pixel, per_mean = torch.stack([per_pixel, per_mean]).to(images, non_blocking=True)
    pixels = images.flatten(2)
    offset = per_mean @ pixels.mean(2, keepdim=True)
    return torch.baddbmm(offset, per_pixel, pixels).clamp_(0, 1).view(images.shape)


@dataclass(frozen=True)
class ColourJitter:
    """Brightness, contrast and saturation factors within 1 ± `strength`; hue within ± `hue`."""

    strength: float = 0.4
    hue: float = 0.4

    def __call__(self, images: Tensor, coverage: Tensor | None = None) -> Tensor:
        draws = 2 * torch.rand(4, len(images)) - 1
        brightness, contrast, saturation = (1 + self.strength * draws[:3]).clamp(min=0)
        return recolour(images, brightness, contrast, saturation, self.hue * draws[3], coverage)
