"""Predictions on images that have no labels."""

from typing import Any

import torch
from detectron2.modeling.roi_heads import Res5ROIHeads, StandardROIHeads
from detectron2.structures import ImageList, Instances
from torch import Tensor, nn

from gcisg_plugins.errors import ConfigError
from gcisg_plugins.methods.copies import evaluating

_PROPOSALS_PER_IMAGE = 64


def take_rows(
    images: ImageList, features: dict[str, Tensor], rows: slice
) -> tuple[ImageList, dict[str, Tensor]]:
    sizes = images.image_sizes[rows]
    if len(sizes) == len(images):
        return images, features  # a slice's backward would copy each map
    return ImageList(images.tensor[rows], sizes), {name: features[name][rows] for name in features}


def proposal_logits(model: Any, images: ImageList, features: dict[str, Tensor]) -> Tensor:
    """Class logits, background last, of each image's best proposals."""
    heads = model.roi_heads
    if model.proposal_generator is None or type(heads) not in (StandardROIHeads, Res5ROIHeads):
        raise ConfigError(
            f"Class scores of proposals need an RPN and standard or Res5 ROI heads, not "
            f"{type(heads).__name__}; set MODEL.AUTODIAL.ENTROPY_WEIGHT to 0."
        )
    with evaluating(model.proposal_generator):
        proposals, _ = model.proposal_generator(images, features)
    boxes = [each.proposal_boxes[:_PROPOSALS_PER_IMAGE] for each in proposals]
    if isinstance(heads, Res5ROIHeads):
        maps = heads._shared_roi_transform([features[name] for name in heads.in_features], boxes)
        return heads.box_predictor(maps.mean((2, 3)))[0]
    maps = heads.box_pooler([features[name] for name in heads.box_in_features], boxes)
    return heads.box_predictor(heads.box_head(maps))[0]


@torch.no_grad()
def pseudo_boxes(
    teacher: nn.Module, records: list[dict[str, Any]], threshold: float
) -> list[Instances]:
    """The teacher's confident detections, in the form of ground truth."""
    labels = []
    for found in teacher.inference(records, do_postprocess=False):  # type: ignore[operator]
        sure = found[(found.scores >= threshold) & found.pred_boxes.nonempty(1)]
        labels.append(
            Instances(found.image_size, gt_boxes=sure.pred_boxes, gt_classes=sure.pred_classes)
        )
    return labels
