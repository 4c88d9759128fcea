"""Restyle the normalised, padded batch that a host hands to its model."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from gcisg_plugins.augment.blur import RandomBlur
from gcisg_plugins.augment.colour import ColourJitter
from gcisg_plugins.augment.randaugment import RandAugment
from gcisg_plugins.errors import ConfigError


@dataclass(frozen=True)
class PixelFormat:
    """How a model's input was made from 0-255 pixels: `(pixels - mean) / std`, maybe as BGR."""

    mean: Sequence[float] = (123.675, 116.28, 103.53)
    std: Sequence[float] = (58.395, 57.12, 57.375)
    bgr: bool = False

    def _mean_and_std(self, like: Tensor) -> Tensor:
        return (torch.tensor([self.mean, self.std]) / 255).to(like, non_blocking=True)[
            ..., None, None
        ]

    def decode(self, inputs: Tensor) -> Tensor:
        """To RGB in [0, 1]."""
        mean, std = self._mean_and_std(inputs)
        images = torch.addcmul(mean, inputs, std).clamp_(0, 1)
        return images.flip(1) if self.bgr else images

    def encode(self, images: Tensor) -> Tensor:
        mean, std = self._mean_and_std(images)
        return ((images.flip(1) if self.bgr else images) - mean).div_(std)


@dataclass(frozen=True)
class Style:
    """A random change of appearance, drawn per image. The default changes nothing.

    Attributes:
        jitter: brightness, contrast and saturation factors lie within 1 ± jitter.
        hue: the hue turns by up to this share of the colour circle.
        blur: the probability of a Gaussian blur with sigma in 0.15-1.3.
        randaugment: RandAugment's magnitude out of 30; one operation per image.
        geometric: let RandAugment shear, shift and rotate. For classification only.
        invert: the probability of a negative image.
    """

    jitter: float = 0.0
    hue: float = 0.0
    blur: float = 0.0
    randaugment: int = 0
    geometric: bool = False
    invert: float = 0.0

    def __post_init__(self) -> None:
        limits = {"jitter": 1, "hue": 0.5, "blur": 1, "randaugment": 30, "invert": 1}
        for name, limit in limits.items():
            if not 0 <= getattr(self, name) <= limit:
                raise ConfigError(f"{name} is {getattr(self, name)}, but must lie in 0-{limit}.")

    def __bool__(self) -> bool:
        return any((self.jitter, self.hue, self.blur, self.randaugment, self.invert))

    def __call__(self, images: Tensor, coverage: Tensor | None = None) -> Tensor:
        """Restyle RGB images in [0, 1]. `coverage` is the share of each that is not padding."""
        with torch.autocast(images.device.type, enabled=False):
            if self.jitter or self.hue:
                images = ColourJitter(self.jitter, self.hue)(images, coverage)
            if self.randaugment:
                images = RandAugment(self.randaugment, geometric=self.geometric)(images)
            if self.blur:
                images = RandomBlur(self.blur)(images)
            if self.invert:
                chosen = torch.rand(len(images), 1, 1, 1, device=images.device) < self.invert
                images = (1 - images).where(chosen, images)
        return images

    @torch.no_grad()
    def restyle(
        self, inputs: Tensor, pixels: PixelFormat, sizes: Sequence[Sequence[int]] | None = None
    ) -> Tensor:
        """Restyle a normalised batch. Padding right of and below `sizes` stays as it is."""
        if not self:
            return inputs
        images, area = pixels.decode(inputs.float()), inputs[0, 0].numel()
        if sizes is None or all(height * width == area for height, width in sizes):
            return torch.empty_like(inputs).copy_(pixels.encode(self(images)))
        inside = image_area(inputs, sizes)[:, None]
        coverage = torch.tensor([height * width / area for height, width in sizes])
        restyled = pixels.encode(self(images.mul_(inside), coverage))
        return torch.empty_like(inputs).copy_(restyled.where(inside, inputs))


def image_area(inputs: Tensor, sizes: Sequence[Sequence[int]]) -> Tensor:
    """Mark, as (N, H, W), the pixels of a padded batch that belong to its images."""
    inside = torch.zeros_like(inputs[:, 0], dtype=torch.bool)
    for marks, (height, width) in zip(inside, sizes, strict=True):
        marks[:height, :width].fill_(True)
    return inside
