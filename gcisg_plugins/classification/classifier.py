"""Classifiers that train by a `Recipe`."""

from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor, BaseModel
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.modules.batchnorm import _BatchNorm

from gcisg_plugins.augment import PixelFormat
from gcisg_plugins.classification.backbones import DIGIT_NETWORKS, TimmFeatures
from gcisg_plugins.errors import ConfigError, WeightsError
from gcisg_plugins.methods import convert_to_da, entropy_loss
from gcisg_plugins.mm.model import RecipeModel, training_progress
from gcisg_plugins.training.recipe import RECIPE_OPTIONS, Recipe, build
from gcisg_plugins.training.weights import load_timm


class _Normaliser(BaseDataPreprocessor):
    def __init__(self, pixels: PixelFormat) -> None:
        super().__init__(non_blocking=True)
        self.pixels = pixels

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        """Takes lists of (H, W, 3) uint8 images and of labels, which may be fewer."""
        images = torch.stack(list(data["inputs"])).to(self.device, non_blocking=True)
        labels = torch.tensor(data.get("labels", ())).to(self.device, non_blocking=True)
        return {"inputs": self.pixels.encode(images.permute(0, 3, 1, 2) / 255), "labels": labels}


@MODELS.register_module()
class StyledClassifier(RecipeModel, BaseModel):
    """The baseline, and the base of the rest. It also takes docs/configuration.md's options.

    Args:
        backbone: a timm model's name, "digits" or "deep_digits".
        size: the side of the input images.
        hidden: the width of a hidden layer in the head; 0 for none.
        norm_cfg: `dict(type="DA", ...)` turns every BatchNorm into a DA-layer.
        frozen_backbone: train the head alone.
        frozen_norm: keep every BatchNorm's pretrained statistics.
    """

    def __init__(
        self,
        backbone: str,
        num_classes: int,
        size: int = 224,
        pretrained: str | None = None,
        backbone_options: dict[str, Any] | None = None,
        hidden: int = 0,
        norm_cfg: dict[str, Any] | None = None,
        frozen_backbone: bool = False,
        frozen_norm: bool = False,
        label_smoothing: float = 0.0,
        **recipe: Any,
    ) -> None:
        if unknown := set(recipe) - set(RECIPE_OPTIONS):
            raise ConfigError(f"{type(self).__name__} has no option {min(unknown)}.")
        options, tail = dict(backbone_options or {}), []
        features: Any
        if backbone in DIGIT_NETWORKS:
            features = build(DIGIT_NETWORKS[backbone], "backbone_options", options)
            pixels = PixelFormat((127.5,) * 3, (127.5,) * 3)
            tail = [nn.BatchNorm1d(num_classes)]  # AutoDIAL aligns the logits too
        else:
            features = TimmFeatures(backbone, size, **options)
            known = features.model.pretrained_cfg
            pixels = PixelFormat([255 * v for v in known["mean"]], [255 * v for v in known["std"]])
        BaseModel.__init__(self, _Normaliser(pixels))
        self.backbone, self.pretrained = features, pretrained
        self.frozen_backbone, self.frozen_norm = frozen_backbone, frozen_norm
        self.label_smoothing = label_smoothing
        front = [nn.Linear(features.width, hidden), nn.ReLU()] if hidden else []
        self.head = nn.Sequential(*front, nn.Linear(hidden or features.width, num_classes), *tail)
        if frozen_backbone and not tail:
            # Training never corrects random weights on features that only real images excite.
            for parameter in self.head[-1].parameters():
                nn.init.zeros_(parameter)
        self.backbone.requires_grad_(not frozen_backbone)
        norm = dict(norm_cfg or {"type": "BN"})
        if (kind := norm.pop("type", None)) not in ("BN", "DA"):
            raise ConfigError(f"model.norm_cfg.type is {kind!r}, but must be 'BN' or 'DA'.")
        if kind == "DA":
            if frozen_backbone or frozen_norm:
                raise ConfigError("DA-layers must train; turn frozen_backbone and frozen_norm off.")
            convert_to_da(self, **norm)
        self.adopt(
            Recipe(features, pixels, self.method_name, self.load_pretrained, **recipe), "norm_cfg"
        )

    def init_weights(self) -> None:
        if self.pretrained or self.method_name:
            self.load_pretrained(self.backbone)

    def load_pretrained(self, backbone: nn.Module) -> None:
        if not self.pretrained:
            raise WeightsError("The guide needs pretrained weights; set model.pretrained.")
        load_timm(getattr(backbone, "model", backbone), self.pretrained)

    def unlabelled_dataset(self, folder: str, source: dict[str, Any]) -> dict[str, Any]:
        views: dict[str, Any] = {
            key: source[key] for key in ("size", "crop_area", "flip") if key in source
        }
        return {"type": "UnlabelledClsDataset", "data_root": folder, **views}

    def train(self, mode: bool = True) -> "StyledClassifier":
        super().train(mode)
        for layer in self.backbone.modules():
            if self.frozen_backbone or (self.frozen_norm and isinstance(layer, _BatchNorm)):
                layer.training = False
        return self

    def forward(self, inputs: Tensor, labels: Tensor | None = None, mode: str = "tensor") -> Any:
        if mode == "loss" and labels is not None:
            return self.loss(inputs, labels)
        logits = self.head(self.backbone(inputs)[0])
        if mode == "predict":
            return [{"label": label} for label in logits.argmax(1).tolist()]
        return logits

    def loss(self, inputs: Tensor, labels: Tensor) -> dict[str, Tensor]:
        recipe, progress, rows = self.recipe, training_progress(), len(labels)
        with self.checked_step(len(inputs) - rows):
            if not recipe.uses_target(self, progress):
                inputs = inputs[:rows]
            teaching = len(inputs) > rows and recipe.self_training.is_due(progress)
            if teaching:
                with torch.no_grad(), recipe.fast_paths(inputs.device):
                    guesses = recipe.self_training.teacher(self)(inputs[rows:])
                guessed = recipe.self_training.pseudo_labels(guesses.float().softmax(1))
            with recipe.step(self, inputs, rows, restyle_target=teaching) as step:
                logits = self(step.inputs).float()
                task = cross_entropy(logits[:rows], labels, label_smoothing=self.label_smoothing)
                losses = {"loss_ce": task, **recipe.method_losses(step)}
        if recipe.entropy_weight and len(inputs) > rows:
            losses["loss_entropy"] = recipe.entropy_weight * entropy_loss(logits[rows:])
        if teaching:
            loss = cross_entropy(logits[rows:], guessed)
            losses["loss_self_training"] = recipe.self_training.weight * loss
        return losses


@MODELS.register_module()
class GCISGClassifier(StyledClassifier):
    method_name = "gcisg"


@MODELS.register_module()
class CSGClassifier(StyledClassifier):
    method_name = "csg"


@MODELS.register_module()
class AutoDIALClassifier(StyledClassifier):
    requires_da_layers = True
