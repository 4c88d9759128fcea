"""Backbones that return a pooled vector, then their feature maps, shallowest first."""

from itertools import pairwise
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from gcisg_plugins.errors import ConfigError


class TimmFeatures(nn.Module):
    def __init__(self, name: str, size: int, **options: Any) -> None:
        super().__init__()
        import timm  # slow to import, and the digit network does not need it

        if not timm.is_model(name):
            raise ConfigError(f"model.backbone is {name!r}, which is not a timm model.")
        self.model: Any = timm.create_model(name, num_classes=0, **options)
        self.width: Any = getattr(self.model, "head_hidden_size", None) or self.model.num_features
        self.probe_size = size

    def forward(self, images: Tensor) -> list[Tensor]:
        if hasattr(self.model, "forward_intermediates"):
            stages = min(4, len(getattr(self.model, "feature_info", range(4))))
            last, maps = self.model.forward_intermediates(images, indices=stages, norm=True)
        else:
            last = self.model.forward_features(images)
            maps = [last] if last.ndim == 4 else []
        return [self.model.forward_head(last), *maps]


def _block(layer: nn.Module, norm: nn.Module, *after: nn.Module) -> nn.Sequential:
    return nn.Sequential(layer, norm, nn.ReLU(), *after)


def _standardised(images: Tensor) -> Tensor:
    grey = images.mean(1, keepdim=True)
    grey = grey - grey.mean((2, 3), keepdim=True)
    return (grey / (grey.square().mean((2, 3), keepdim=True) + 1e-4).sqrt()).expand_as(images)


class DigitFeatures(nn.Module):
    """The SVHN network of Ganin and Lempitsky (2015), as AutoDIAL uses it, for 32-pixel images.

    Args:
        standardise: turn each image grey, with mean 0 and deviation 1.
    """

    probe_size = 32

    def __init__(self, standardise: bool = False, widths: tuple[int, int] = (3072, 2048)) -> None:
        super().__init__()
        self.standardise, self.width = standardise, widths[1]
        pool = nn.MaxPool2d(3, 2, ceil_mode=True)
        self.convolutions = nn.ModuleList(
            _block(nn.Conv2d(before, after, 5, padding=2, bias=False), nn.BatchNorm2d(after), *end)
            for before, after, end in ((3, 64, [pool]), (64, 64, [pool]), (64, 128, []))
        )
        self.dense = nn.Sequential(
            *(
                _block(nn.Linear(before, after, bias=False), nn.BatchNorm1d(after), nn.Dropout())
                for before, after in ((128 * 8 * 8, widths[0]), widths)
            )
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [_standardised(images) if self.standardise else images]
        for block in self.convolutions:
            maps.append(block(maps[-1]))
        return [self.dense(maps[-1].flatten(1)), *maps[1:]]


class DeepDigitFeatures(nn.Module):
    """Three pairs of 3×3 convolutions and an average, on standardised grey images."""

    probe_size = 32

    def __init__(self, channels: tuple[int, ...] = (32, 64, 128)) -> None:
        super().__init__()

        def layer(before: int, after: int) -> nn.Module:
            return _block(nn.Conv2d(before, after, 3, padding=1, bias=False), nn.BatchNorm2d(after))

        self.width = channels[-1]
        self.stages = nn.ModuleList(
            nn.Sequential(layer(before, after), layer(after, after))
            for before, after in pairwise((3, *channels))
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [self.stages[0](_standardised(images))]
        for stage in self.stages[1:]:
            maps.append(stage(max_pool2d(maps[-1], 2)))
        return [maps[-1].mean((2, 3)), *maps]


DIGIT_NETWORKS = {"digits": DigitFeatures, "deep_digits": DeepDigitFeatures}
