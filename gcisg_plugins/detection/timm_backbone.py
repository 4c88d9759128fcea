"""A timm vision transformer, such as DINOv2, under a feature pyramid."""

from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, Backbone
from torch import Tensor, nn
from torch.nn.functional import interpolate

from gcisg_plugins.errors import ConfigError
from gcisg_plugins.training.freezing import freeze_first_blocks
from gcisg_plugins.training.windows import in_windows

_STRIDE = 16


class TimmStages(nn.Module):
    """Returns some blocks' tokens as maps of stride 16, whatever the patch size."""

    def __init__(self, name: str, blocks: tuple[int, ...], window: int = 0) -> None:
        super().__init__()
        if window < 0 or window % (2 * _STRIDE):
            raise ConfigError(f"MODEL.TIMM.WINDOW is {window}, but must be 0 or a multiple of 32.")
        import timm  # slow to import, and most configs never need it

        model: Any = timm.create_model(name, num_classes=0, dynamic_img_size=True)
        self.model, self.blocks = model, model.prune_intermediate_layers(list(blocks))
        self.width: int = model.embed_dim * len(blocks)
        self._window_tokens = window // _STRIDE

    def forward(self, images: Tensor) -> list[Tensor]:
        patch, tokens = self.model.patch_embed.patch_size[0], self._window_tokens
        size = [side // _STRIDE * patch for side in images.shape[2:]]
        images = interpolate(images, size, mode="bilinear")
        if not tokens:
            return self._maps(images)
        window, stride = (tokens * patch,) * 2, (tokens * 2 // 3 * patch,) * 2
        joined = in_windows(lambda each: torch.cat(self._maps(each), 1), images, window, stride)
        return list(joined.chunk(len(self.blocks), 1))

    def _maps(self, images: Tensor) -> list[Tensor]:
        return self.model.forward_intermediates(
            images, indices=self.blocks, norm=True, intermediates_only=True
        )


class SimplePyramid(Backbone):
    """Strides 8, 16 and 32 from one map, after ViTDet (Li et al., 2022)."""

    def __init__(self, bottom_up: TimmStages, width: int) -> None:
        super().__init__()
        self.bottom_up = bottom_up
        self.merge = nn.Sequential(nn.Conv2d(bottom_up.width, 2 * width, 1), nn.GELU())
        rescalings = {
            "p3": nn.ConvTranspose2d(2 * width, width, 2, 2),
            "p4": nn.Conv2d(2 * width, width, 1),
            "p5": nn.Conv2d(2 * width, width, 2, 2),
        }
        self.levels = nn.ModuleDict(
            {
                name: nn.Sequential(rescale, nn.GELU(), nn.Conv2d(width, width, 3, padding=1))
                for name, rescale in rescalings.items()
            }
        )
        self._out_features = list(rescalings)
        self._out_feature_channels = dict.fromkeys(rescalings, width)
        self._out_feature_strides = {name: 2 ** int(name[1]) for name in rescalings}

    @property
    def size_divisibility(self) -> int:
        return 2 * _STRIDE

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        merged = self.merge(torch.cat(self.bottom_up(images), dim=1))
        return {name: level(merged) for name, level in self.levels.items()}


@BACKBONE_REGISTRY.register()
def build_timm_pyramid_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> Backbone:
    stages = TimmStages(cfg.MODEL.TIMM.NAME, cfg.MODEL.TIMM.BLOCKS, cfg.MODEL.TIMM.WINDOW)
    freeze_first_blocks(stages.model, cfg.MODEL.TIMM.FROZEN_BLOCKS)
    return SimplePyramid(stages, cfg.MODEL.FPN.OUT_CHANNELS)
