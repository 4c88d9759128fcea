"""Pretrained backbones: timm's from a file or hub name, and proof that any other was loaded."""

import copy
from typing import Any

import torch
from mmseg.models import TIMMBackbone
from mmseg.registry import MODELS
from torch import nn

from gcisg_plugins.errors import WeightsError
from gcisg_plugins.training.freezing import freeze_first_blocks
from gcisg_plugins.training.weights import load_timm, require_loaded


@MODELS.register_module()
class PretrainedTIMMBackbone(TIMMBackbone):
    """mmseg's `TIMMBackbone`, loaded from `pretrained` when training starts, not when built."""

    def __init__(
        self, model_name: str, pretrained: str | None = None, frozen_blocks: int = 0, **options: Any
    ) -> None:
        super().__init__(model_name, pretrained=False, **options)
        self.pretrained = pretrained
        freeze_first_blocks(self._network, frozen_blocks)

    @property
    def _network(self) -> nn.Module:
        features: nn.Module = self.timm_model
        return getattr(features, "model", features)

    def init_weights(self) -> None:
        if self.pretrained:
            load_timm(self._network, self.pretrained)
        self._is_init = True


def weights_source(backbone_cfg: dict[str, Any]) -> str | None:
    """Where a backbone's config says that its pretrained weights are."""
    init_cfg: Any = backbone_cfg.get("init_cfg") or []
    sources = [each.get("checkpoint") for each in ([init_cfg] if "type" in init_cfg else init_cfg)]
    sources.append(backbone_cfg.get("pretrained", backbone_cfg["type"] == "TIMMBackbone"))
    return next((str(source) for source in sources if source), None)


def build_pretrained(backbone_cfg: dict[str, Any]) -> nn.Module:
    """Build a backbone afresh, and raise unless its file fills it. MMEngine would only warn."""
    source = weights_source(backbone_cfg)
    if source is None:
        raise WeightsError("The guide needs pretrained weights; set model.pretrained.")
    with torch.random.fork_rng(devices=[]):
        backbone = MODELS.build(copy.deepcopy(backbone_cfg))
        kernels = {name: each for name, each in backbone.named_parameters() if each.ndim > 1}
        if not backbone.is_init:
            for kernel in kernels.values():
                kernel.data.fill_(torch.nan)
            try:
                backbone.init_weights()
            except OSError as error:
                raise WeightsError(f"{source} cannot be read as weights: {error}") from error
    unloaded = [name for name, kernel in kernels.items() if kernel.isnan().any()]
    require_loaded(source, unloaded, f"the backbone {type(backbone).__name__}")
    return backbone
