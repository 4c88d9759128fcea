"""A trained detector as a stock `GeneralizedRCNN`: to score, predict with and export."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode, get_cfg
from detectron2.data import transforms as T
from detectron2.evaluation import inference_on_dataset
from detectron2.evaluation.coco_evaluation import instances_to_coco_json
from detectron2.modeling import build_model
from detectron2.structures import ImageList
from torch import Tensor, nn

from gcisg_plugins.data import read_detection
from gcisg_plugins.detection.checkpoints import StrictCheckpointer, load_guide, pretrained_part
from gcisg_plugins.detection.config import load_config, pixel_format
from gcisg_plugins.detection.datasets import Record, register_set
from gcisg_plugins.detection.evaluation import FreshCOCOEvaluator, flat_scores
from gcisg_plugins.detection.loading import in_format
from gcisg_plugins.detection.norm import add_da_layers, with_batch_norm_for_da
from gcisg_plugins.detection.target import proposal_logits
from gcisg_plugins.detection.trainer import Trainer
from gcisg_plugins.errors import UserError
from gcisg_plugins.methods import fold_da
from gcisg_plugins.training.files import write_text
from gcisg_plugins.training.hardware import default_device
from gcisg_plugins.training.runs import Run, Scores
from gcisg_plugins.training.trained import Detections, TrainedModel
from gcisg_plugins.training.weights import portable, write_checkpoint

_OUR_ARCHITECTURES = ("StyledRCNN", "GCISGRCNN", "CSGRCNN", "AutoDIALRCNN")


def stock_config(cfg: CfgNode) -> CfgNode:
    cfg = with_batch_norm_for_da(cfg)
    if cfg.MODEL.META_ARCHITECTURE in _OUR_ARCHITECTURES:
        cfg.MODEL.META_ARCHITECTURE = "GeneralizedRCNN"
    return cfg


def load_student(cfg: CfgNode, checkpoint: str) -> nn.Module:
    """The stock model, but for any DA-layers, with every weight from the checkpoint."""
    model = build_model(stock_config(cfg))
    add_da_layers(cfg, model.backbone)
    StrictCheckpointer(cfg, model, whole=True).load(checkpoint)
    return model.to(memory_format=torch.channels_last).eval()


def _only_keys_of(stock: CfgNode, cfg: CfgNode) -> CfgNode:
    return CfgNode(
        {
            key: _only_keys_of(value, cfg[key]) if isinstance(value, CfgNode) else cfg[key]
            for key, value in stock.items()
        }
    )


class TrainedDetector(TrainedModel):
    network: Any

    def __init__(self, run: Run) -> None:
        self.run = run
        self.cfg = load_config(run.config_file, ["MODEL.DEVICE", default_device()])
        self.network = load_student(self.cfg, str(run.checkpoint))
        self.pixel_format = pixel_format(self.cfg)
        self.backbone = pretrained_part(self.network)

    def _record(self, image: np.ndarray) -> Record:
        limits = self.cfg.INPUT
        resize = T.ResizeShortestEdge([limits.MIN_SIZE_TEST] * 2, limits.MAX_SIZE_TEST)
        pixels = in_format(resize.get_transform(image).apply_image(image), limits.FORMAT)
        tensor = torch.from_numpy(pixels.transpose(2, 0, 1).copy())
        return {"image": tensor, "height": image.shape[0], "width": image.shape[1]}

    def prepare(self, image: np.ndarray) -> Tensor:
        # Stretched, not padded, to the backbone's multiple, so that maps line up with the image.
        multiple = max(1, self.network.backbone.size_divisibility)
        pixels = self._record(image)["image"][None].float()
        size = [-(-side // multiple) * multiple for side in pixels.shape[2:]]
        pixels = nn.functional.interpolate(pixels, size, mode="bilinear")
        return self.network.preprocess_image([{"image": pixels[0]}]).tensor

    @torch.no_grad()
    def predict(self, image: np.ndarray) -> Detections:
        found = self.network([self._record(image)])[0]["instances"].to("cpu")
        outlines = None
        if found.has("pred_masks"):
            outlines = [each["segmentation"] for each in instances_to_coco_json(found, 0)]
        boxes = found.pred_boxes.tensor.numpy()
        return Detections(boxes, found.pred_classes.numpy(), found.scores.numpy(), outlines)

    def class_scores(self, inputs: Tensor) -> Tensor:
        images = ImageList(inputs, [tuple(inputs.shape[2:])] * len(inputs))
        logits = proposal_logits(self.network, images, self.network.backbone(inputs))
        return logits[:, :-1] - logits[:, -1:]

    def pretrained_backbone(self) -> nn.Module | None:
        if not (self.cfg.MODEL.WEIGHTS or self.cfg.MODEL.GUIDE_WEIGHTS):
            return None
        guide = fold_da(self.backbone)
        load_guide(self.cfg, guide)
        return guide

    def evaluate(self, folder: str) -> Scores:
        dataset = read_detection(folder, "val", self.run.class_spec)
        print(dataset.summary(), file=sys.stderr)
        name = register_set(dataset, "val", self.cfg.MODEL.MASK_ON)
        loader = Trainer.build_test_loader(self.cfg, name)
        return flat_scores(inference_on_dataset(self.network, loader, FreshCOCOEvaluator(name)))

    def export(self, path: Path) -> list[Path]:
        if "timm" in self.cfg.MODEL.BACKBONE.NAME:
            raise UserError(
                f"{self.run.folder} has a timm backbone, which stock Detectron2 lacks; load its "
                "checkpoint with gcisg_plugins.detection imported."
            )
        cfg = _only_keys_of(get_cfg(), stock_config(self.cfg))
        cfg.MODEL.WEIGHTS, cfg.OUTPUT_DIR = str(path.absolute()), "./output"
        cfg.DATASETS.TRAIN = cfg.DATASETS.TEST = ()
        state = portable(fold_da(self.network).state_dict())
        write_checkpoint({"model": state, "classes": self.run.classes}, path)
        write_text(path.with_suffix(".yaml"), cfg.dump())
        return [path, path.with_suffix(".yaml")]
