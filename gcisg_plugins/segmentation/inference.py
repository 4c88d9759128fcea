"""A trained segmentor as a stock `EncoderDecoder`: to score, predict with and export."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from mmengine.logging import MMLogger
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope
from mmseg.registry import MODELS
from torch import Tensor, nn

from gcisg_plugins.data import class_palette, load_image, read_segmentation
from gcisg_plugins.methods import fold_da
from gcisg_plugins.mm.job import load_config
from gcisg_plugins.segmentation.backbone import build_pretrained, weights_source
from gcisg_plugins.segmentation.datasets import build_pipeline, pipeline_of
from gcisg_plugins.segmentation.metric import class_areas, iou_scores
from gcisg_plugins.segmentation.segmentor import STOCK_OPTIONS, pixel_format
from gcisg_plugins.training.files import write_text
from gcisg_plugins.training.hardware import default_device
from gcisg_plugins.training.progress import scored
from gcisg_plugins.training.runs import Run, Scores
from gcisg_plugins.training.trained import TrainedModel
from gcisg_plugins.training.weights import (
    load_into,
    portable,
    read_checkpoint,
    tensors_in,
    write_checkpoint,
)


def _without_our_types(node: Any) -> Any:
    """A model's config with the stock equal of each of our parts, and no weights to fetch."""
    if isinstance(node, list | tuple):
        return type(node)(map(_without_our_types, node))
    if not isinstance(node, dict):
        return node
    kind = node.get("type")
    if kind == "DA":
        return {"type": "BN", **{key: node[key] for key in ("eps", "momentum") if key in node}}
    if kind == "BalancedCrossEntropyLoss":
        return {"type": "CrossEntropyLoss"}
    for_training = ("pretrained", "init_cfg", "frozen_blocks")
    kept = {k: _without_our_types(v) for k, v in node.items() if k not in for_training}
    if kind in ("PretrainedTIMMBackbone", "TIMMBackbone"):
        kept.update(type="TIMMBackbone", pretrained=False)
    return kept


class TrainedSegmentor(TrainedModel):
    network: Any

    def __init__(self, run: Run) -> None:
        self.run, self.cfg = run, load_config(run.config_file, of_a_run=True)
        options = {key: self.cfg.model[key] for key in STOCK_OPTIONS if key in self.cfg.model}
        self._model_cfg = Config({"type": "EncoderDecoder", **options, "pretrained": None})
        if self._model_cfg.backbone.type == "TIMMBackbone":
            self._model_cfg.backbone.pretrained = False
        loader = self.cfg.get("test_dataloader") or self.cfg.val_dataloader
        self._pipeline_cfg = pipeline_of(loader.dataset)
        with DefaultScope.overwrite_default_scope("mmseg"):
            self.network = revert_sync_batchnorm(MODELS.build(self._model_cfg._cfg_dict))
            self._pipeline = build_pipeline(self._pipeline_cfg, None)
        load_into(self.network, tensors_in(read_checkpoint(run.checkpoint)), run.checkpoint)
        self.network.to(default_device()).eval()
        self.network.to(memory_format=torch.channels_last)
        self.pixel_format = pixel_format(self.network.data_preprocessor)
        self.backbone = self.network.backbone
        if (test_cfg := options.get("test_cfg") or {}).get("mode") == "slide":
            self.windows = test_cfg["crop_size"], test_cfg["stride"]

    def _batch(self, image: np.ndarray) -> dict[str, Any]:
        return pseudo_collate([self._pipeline({"img": image})])

    def prepare(self, image: np.ndarray) -> Tensor:
        return self.network.data_preprocessor(self._batch(image))["inputs"]

    @torch.no_grad()
    def predict(self, image: np.ndarray) -> np.ndarray:
        (sample,) = self.network.test_step(self._batch(image))
        return sample.pred_sem_seg.data[0].byte().cpu().numpy()

    def class_scores(self, inputs: Tensor) -> Tensor:
        shape = inputs.shape[2:]
        return self.network.encode_decode(inputs, [{"img_shape": shape, "ori_shape": shape}])

    def pretrained_backbone(self) -> nn.Module | None:
        settings = self.cfg.model.backbone.copy()
        if self.cfg.model.get("pretrained"):
            settings["pretrained"] = self.cfg.model.pretrained
        if weights_source(settings) is None:
            return None
        logger = MMLogger.get_current_instance()
        was_disabled, logger.disabled = logger.disabled, True  # it would list every tensor
        try:
            with DefaultScope.overwrite_default_scope("mmseg"):
                guide = revert_sync_batchnorm(build_pretrained(settings)).to(default_device())
        finally:
            logger.disabled = was_disabled
        guide.eval()
        return guide

    def evaluate(self, folder: str) -> Scores:
        run = self.run
        dataset = read_segmentation(folder, "val", run.class_spec, run.ignore)
        areas = np.zeros((3, len(run.classes)), np.int64)
        for sample in scored(dataset):
            predicted = self.predict(load_image(sample.image))
            areas += class_areas(predicted, dataset.load_mask(sample.mask), len(run.classes))
        return iou_scores(areas, run.classes, synthia=run.layout == "synthia")

    def export(self, path: Path) -> list[Path]:
        pipeline = [dict(step) for step in self._pipeline_cfg]
        meta = {
            "classes": self.run.classes,
            "palette": class_palette(len(self.run.classes)).tolist(),
        }
        model = _without_our_types(self._model_cfg.to_dict())
        cfg = Config({"default_scope": "mmseg", "model": model, "test_pipeline": pipeline})
        state = portable(fold_da(self.network).state_dict())
        write_checkpoint({"meta": {"dataset_meta": meta}, "state_dict": state}, path)
        write_text(path.with_suffix(".py"), cfg.pretty_text)
        return [path, path.with_suffix(".py")]
