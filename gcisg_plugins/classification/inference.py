"""A trained classifier without its recipe: to score, predict with and export."""

from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gcisg_plugins.classification.backbones import DIGIT_NETWORKS
from gcisg_plugins.classification.classifier import StyledClassifier
from gcisg_plugins.classification.datasets import central_square
from gcisg_plugins.classification.metric import accuracy_scores
from gcisg_plugins.data import load_image, read_classification
from gcisg_plugins.errors import UserError
from gcisg_plugins.methods import fold_da
from gcisg_plugins.mm.job import load_config
from gcisg_plugins.training.files import write_json
from gcisg_plugins.training.hardware import default_device
from gcisg_plugins.training.progress import scored
from gcisg_plugins.training.recipe import RECIPE_OPTIONS
from gcisg_plugins.training.runs import Run, Scores
from gcisg_plugins.training.trained import TrainedModel
from gcisg_plugins.training.weights import load_into, read_checkpoint, tensors_in, write_checkpoint

_BATCH_PIXELS = 16 * 224 * 224


class TrainedClassifier(TrainedModel):
    network: Any
    backbone: Any

    def __init__(self, run: Run) -> None:
        self.run, self.cfg = run, load_config(run.config_file, of_a_run=True).model
        options = {k: v for k, v in self.cfg.items() if k not in ("type", *RECIPE_OPTIONS)}
        self.network = StyledClassifier(**options, channels_last=True)
        load_into(self.network, tensors_in(read_checkpoint(run.checkpoint)), run.checkpoint)
        self.network.to(default_device()).eval()
        self.pixel_format = self.network.recipe.pixels
        self.backbone = self.network.backbone

    def _prepare_all(self, images: list[np.ndarray]) -> Tensor:
        squares = [central_square(image, self.cfg.size) for image in images]
        return self.network.data_preprocessor({"inputs": squares})["inputs"]

    def prepare(self, image: np.ndarray) -> Tensor:
        return self._prepare_all([image])

    @torch.no_grad()
    def predict(self, image: np.ndarray) -> np.ndarray:
        return self.network(self.prepare(image))[0].softmax(0).cpu().numpy()

    def class_scores(self, inputs: Tensor) -> Tensor:
        return self.network(inputs)

    def pretrained_backbone(self) -> nn.Module | None:
        if not self.network.pretrained:
            return None
        guide = fold_da(self.backbone)
        self.network.load_pretrained(guide)
        return guide

    @torch.no_grad()
    def evaluate(self, folder: str) -> Scores:
        samples = scored(read_classification(folder, "val", self.run.class_spec))
        pairs: list[tuple[int, int]] = []
        while batch := list(islice(samples, max(1, _BATCH_PIXELS // self.cfg.size**2))):
            logits = self.network(self._prepare_all([load_image(each.image) for each in batch]))
            pairs += zip(logits.argmax(1).tolist(), (each.label for each in batch), strict=True)
        return accuracy_scores(pairs, self.run.classes)

    def export(self, path: Path) -> list[Path]:
        """A timm checkpoint, and JSON that says how to build and feed the model."""
        if self.cfg.backbone in DIGIT_NETWORKS or self.cfg.get("hidden"):
            raise UserError(f"{self.run.folder} is no stock timm model; export it as .onnx.")
        import timm

        options = {**self.cfg.get("backbone_options", {}), "num_classes": len(self.run.classes)}
        model: Any = timm.create_model(self.cfg.backbone, **options)
        model.load_state_dict(fold_da(self.backbone.model).state_dict(), strict=False)
        model.get_classifier().load_state_dict(self.network.head[0].state_dict())
        write_checkpoint(model.state_dict(), path)
        description = {
            "architecture": self.cfg.backbone,
            "model_args": options,
            "label_names": self.run.classes,
            "size": self.cfg.size,
            **{key: model.pretrained_cfg[key] for key in ("mean", "std")},
        }
        write_json(path.with_suffix(".json"), description)
        return [path, path.with_suffix(".json")]
