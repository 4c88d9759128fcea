"""`NORM: "DA"`. Detectron2's `get_norm` has no registry, so BatchNorms are built and converted."""

from detectron2.config import CfgNode
from torch import nn

from gcisg_plugins.detection.checkpoints import pretrained_part
from gcisg_plugins.errors import ConfigError
from gcisg_plugins.methods import convert_to_da

_SECTIONS = ("RESNETS", "FPN")


def asks_for_da(cfg: CfgNode) -> bool:
    return any(cfg.MODEL[section].NORM == "DA" for section in _SECTIONS)


def with_batch_norm_for_da(cfg: CfgNode) -> CfgNode:
    for section in ("ROI_BOX_HEAD", "ROI_MASK_HEAD"):
        if cfg.MODEL[section].NORM == "DA":
            raise ConfigError(f"MODEL.{section}.NORM cannot be DA: its rows are boxes; use BN.")
    if cfg.MODEL.RESNETS.NORM == "DA" and cfg.MODEL.BACKBONE.FREEZE_AT:
        raise ConfigError("Freezing would replace DA-layers; set MODEL.BACKBONE.FREEZE_AT to 0.")
    plain = cfg.clone()
    plain.defrost()
    for section in _SECTIONS:
        if plain.MODEL[section].NORM == "DA":
            plain.MODEL[section].NORM = "BN"
    return plain


def add_da_layers(cfg: CfgNode, backbone: nn.Module) -> None:
    stages = pretrained_part(backbone)
    parts = [stages] if cfg.MODEL.RESNETS.NORM == "DA" else []
    if cfg.MODEL.FPN.NORM == "DA" and stages is not backbone:
        parts += [child for child in backbone.children() if child is not stages]
    for part in parts:
        options = cfg.MODEL.AUTODIAL
        convert_to_da(part, alpha=options.ALPHA, synchronise=options.SYNCHRONISE)
