"""Gaussian blur with a different width for each image."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import conv2d, pad


def blur(images: Tensor, sigmas: Tensor) -> Tensor:
    """Blur each image by its own sigma (a CPU tensor, in pixels). Sigma 0 changes nothing."""
    radius = max(1, math.ceil(3 * float(sigmas.max())))
    taps = torch.arange(-radius, radius + 1) / sigmas[:, None].clamp(min=1e-3)
    kernels = (-0.5 * taps**2).softmax(1).repeat_interleave(images.shape[1], 0)
    kernels = kernels.to(images, non_blocking=True)
    planes = pad(images, [radius] * 4, mode="replicate").flatten(0, 1)[None]
    planes = conv2d(planes, kernels[:, None, None, :], groups=len(kernels))
    return conv2d(planes, kernels[:, None, :, None], groups=len(kernels)).reshape(images.shape)


@dataclass(frozen=True)
class RandomBlur:
    """Blur each image with this probability, by a sigma drawn from the range."""

    probability: float = 0.5
    sigma: tuple[float, float] = (0.15, 1.3)

    def __call__(self, images: Tensor) -> Tensor:
        sigmas = torch.empty(len(images)).uniform_(*self.sigma)
        return blur(images, sigmas * (torch.rand(len(images)) < self.probability))
