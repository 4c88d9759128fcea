"""Load weights or fail, and save checkpoints whole."""

import logging
import re
from pathlib import Path
from typing import Any

from detectron2.checkpoint import DetectionCheckpointer
from detectron2.config import CfgNode
from detectron2.utils.file_io import PathManager
from torch import Tensor, nn

from gcisg_plugins.augment import PixelFormat
from gcisg_plugins.detection.timm_backbone import TimmStages
from gcisg_plugins.errors import WeightsError
from gcisg_plugins.training import weights
from gcisg_plugins.training.files import write_text

logger = logging.getLogger("detectron2.gcisg")

_FROM_TORCHVISION = (
    (r"^(conv1|bn1)\.", r"stem.\1."),
    (r"^layer(\d)", lambda match: f"res{int(match[1]) + 1}"),
    (r"\.bn(\d)\.", r".conv\1.norm."),
    (r"downsample\.0", "shortcut"),
    (r"downsample\.1", "shortcut.norm"),
)


def pretrained_part(model: nn.Module) -> nn.Module:
    """The backbone without its feature pyramid."""
    backbone = getattr(model, "backbone", model)
    return getattr(backbone, "bottom_up", backbone)


def _local(source: str) -> Path:
    if "://" in source and not source.startswith(weights.HUB):
        try:
            source = PathManager.get_local_path(source)
        except OSError as error:
            raise WeightsError(f"{source} could not be downloaded: {error}.") from error
    return weights.local_file(source)


def _require_torchvision_conventions(cfg: CfgNode, source: str) -> None:
    imagenet = PixelFormat()
    wrong = ["INPUT.FORMAT RGB"] * (cfg.INPUT.FORMAT != "RGB")
    for key, wanted in (("PIXEL_MEAN", imagenet.mean), ("PIXEL_STD", imagenet.std)):
        if any(abs(a - b) > 0.5 for a, b in zip(cfg.MODEL[key], wanted, strict=True)):
            wrong.append(f"MODEL.{key} {list(wanted)}")
    if cfg.MODEL.RESNETS.STRIDE_IN_1X1 and cfg.MODEL.RESNETS.DEPTH >= 50:
        wrong.append("MODEL.RESNETS.STRIDE_IN_1X1 False")
    if wrong:
        raise WeightsError(f"{source} holds torchvision weights, which need {'; '.join(wrong)}.")


def _renamed(key: str) -> str:
    for pattern, replacement in _FROM_TORCHVISION:
        key = re.sub(pattern, replacement, key)  # type: ignore[call-overload]
    return key


def _is_detector(state: dict[str, Tensor]) -> bool:
    return any(re.search(r"(^|\.)(roi_heads|proposal_generator)\.|^cls_score_w$", k) for k in state)


class StrictCheckpointer(DetectionCheckpointer):
    """Reads hub names and torchvision files too, runs no code, and never leaves weights random.

    The pretrained backbone must load in full; with `whole`, the heads must as well.
    """

    def __init__(
        self, cfg: CfgNode, model: nn.Module, *args: Any, whole: bool = False, **kwargs: Any
    ):
        super().__init__(model, *args, **kwargs)
        self._cfg, self._whole, self._source = cfg, whole, ""

    def load(self, path: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        if not path and self._whole:
            raise WeightsError("MODEL.WEIGHTS is empty; set it to a trained checkpoint.")
        self._source = path
        return super().load(path and str(_local(path)), *args, **kwargs)

    def _load_file(self, filename: str) -> dict[str, Any]:
        checkpoint = weights.read_checkpoint(filename)
        state = weights.tensors_in(checkpoint)
        part = pretrained_part(self.model)
        if any("roi_heads." in key for key in state):
            return {**checkpoint, "model": self._as_detector(state), "matching_heuristics": False}
        if isinstance(part, TimmStages):
            _require_torchvision_conventions(self._cfg, self._source)
            state = weights.under_prefix_of(state, next(iter(part.model.state_dict())))
            return {"model": {self._prefix(part.model) + key: state[key] for key in state}}
        if any(key.endswith("layer1.0.conv1.weight") for key in state):
            _require_torchvision_conventions(self._cfg, self._source)
            return {"model": self._from_torchvision(state)}
        author = checkpoint.get("__author__", "Caffe2" if filename.endswith(".pkl") else None)
        if author == "torchvision":
            _require_torchvision_conventions(self._cfg, self._source)
        if author == "Caffe2" and self._cfg.INPUT.FORMAT != "BGR":
            raise WeightsError(
                f"{self._source} holds Caffe2 weights, which need INPUT.FORMAT BGR and their own "
                "MODEL.PIXEL_MEAN, MODEL.PIXEL_STD and MODEL.RESNETS.STRIDE_IN_1X1."
            )
        state = {key: value for key, value in state.items() if not key.endswith("_momentum")}
        return {"model": state, "__author__": author, "matching_heuristics": True}

    def _prefix(self, part: nn.Module) -> str:
        name = next(name for name, layer in self.model.named_modules() if layer is part)
        return f"{name}." if name else ""

    def _as_detector(self, state: dict[str, Tensor]) -> dict[str, Tensor]:
        """Less any prefix that the keys share, or that a lone backbone lacks."""
        return weights.under_prefix_of(state, next(iter(self.model.state_dict())))

    def _from_torchvision(self, state: dict[str, Tensor]) -> dict[str, Tensor]:
        own, prefix = self.model.state_dict(), self._prefix(pretrained_part(self.model))
        converted, left_over = {}, []
        for key, value in weights.under_prefix_of(state, "layer1.0.conv1.weight").items():
            name = _renamed(key)
            homes = [home for home in (prefix + name, f"roi_heads.{name}") if home in own]
            converted.update(dict.fromkeys(homes, value))
            if not homes and name.startswith(("res2", "res3", "res4")):
                left_over.append(key)  # a deeper ResNet's file fills a shallower one silently
        weights.require_loaded(self._source, left_over, "MODEL.RESNETS.DEPTH")
        return converted

    def _load_model(self, checkpoint: dict[str, Any]) -> Any:
        is_caffe2 = checkpoint.get("__author__") == "Caffe2"
        incompatible = super()._load_model(checkpoint)
        prefix = "" if self._whole else self._prefix(pretrained_part(self.model))
        unloaded = [
            key
            for key in incompatible.missing_keys
            if key.startswith(prefix)
            and not key.startswith("recipe.")
            and not (is_caffe2 and ".running_" in key)  # Caffe2 folds them into the scale
        ]
        what = "the whole detector (a trained checkpoint would)" if self._whole else "the backbone"
        weights.require_loaded(self._source, unloaded, what)
        return incompatible

    def save(self, name: str, **extra: Any) -> None:
        if self.save_dir and self.save_to_disk:
            states = {key: part.state_dict() for key, part in self.checkpointables.items()}
            path = Path(self.save_dir, f"{name}.pth")
            weights.write_checkpoint({"model": self.model.state_dict(), **states, **extra}, path)
            write_text(path.with_name("last_checkpoint"), path.name)


def guide_source(cfg: CfgNode) -> str:
    """The pretrained weights, also when the student starts from a trained detector."""
    if cfg.MODEL.GUIDE_WEIGHTS:
        return cfg.MODEL.GUIDE_WEIGHTS
    if not cfg.MODEL.WEIGHTS:
        raise WeightsError("The guide needs pretrained weights; set MODEL.WEIGHTS.")
    if not _is_detector(weights.tensors_in(weights.read_checkpoint(_local(cfg.MODEL.WEIGHTS)))):
        return cfg.MODEL.WEIGHTS
    if "resnet" not in cfg.MODEL.BACKBONE.NAME or cfg.INPUT.FORMAT != "RGB":
        raise WeightsError(
            f"{cfg.MODEL.WEIGHTS} is a trained detector; set MODEL.GUIDE_WEIGHTS to the "
            "pretrained weights of its backbone."
        )
    return f"hf://timm/resnet{cfg.MODEL.RESNETS.DEPTH}.tv_in1k"


def load_guide(cfg: CfgNode, guide: nn.Module) -> None:
    source = guide_source(cfg)
    logger.info("The guide's weights come from %s.", source)
    StrictCheckpointer(cfg, guide).load(source)
