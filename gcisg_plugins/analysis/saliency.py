"""Grad-CAM (Selvaraju et al., 2017) on the backbone's deepest stage, for all three tasks."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gcisg_plugins.errors import ConfigError
from gcisg_plugins.methods.guided import stage_maps
from gcisg_plugins.training.trained import TrainedModel

_LEAST_PIXEL_SHARE = 0.01


@dataclass
class Saliency:
    label: int | None
    """The class that is explained; None if a detector proposes no box."""
    heat: np.ndarray
    """(height, width) in 0-1."""
    view: np.ndarray
    """The RGB image as the network sees it, under `heat`."""


def _default_label(rows: Tensor, per_pixel: bool) -> int:
    if not per_pixel:
        return int(rows.amax(0).argmax())
    # The largest class is road or sky, whose map says little.
    shares = rows.argmax(1).bincount() / len(rows)
    return int(shares.where(shares >= min(_LEAST_PIXEL_SHARE, float(shares.max())), 2).argmin())


def _evidence(rows: Tensor, label: int, has_background: bool) -> Tensor:
    """The class's logit summed wherever it wins, or else where it is highest."""
    logits, wins = rows[:, label], rows.argmax(1) == label
    if has_background:
        wins &= logits > 0
    return logits[wins].sum() if wins.any() else logits.max()


def _traced_scores(
    model: TrainedModel, inputs: Tensor
) -> tuple[Tensor, list[Tensor], list[Tensor]]:
    """Class scores, the backbone's maps, and a transformer's normalised tokens."""
    maps: list[Tensor] = []
    tokens: list[Tensor] = []

    def keep_maps(_: nn.Module, __: Any, output: Any) -> None:
        maps.extend(each for each in stage_maps(output) if each.ndim == 4)

    def keep_tokens(_: nn.Module, __: Any, output: Tensor) -> None:
        if output.ndim == 3:
            tokens.append(output)

    with ExitStack() as hooks:
        hooks.enter_context(model.backbone.register_forward_hook(keep_maps))
        for layer in model.backbone.modules():
            if isinstance(layer, nn.LayerNorm):
                hooks.enter_context(layer.register_forward_hook(keep_tokens))
        # A frozen backbone builds no graph unless its input asks for one.
        return model.class_scores(inputs.clone().requires_grad_()), maps, tokens


def _weighted_map(
    evidence: Tensor, deepest: Tensor, tokens: list[Tensor], averaged: bool
) -> Tensor:
    height, width = deepest.shape[2:]

    def as_map(features: Tensor) -> Tensor:
        if features.ndim == 4:
            return features
        return features[:, -height * width :].mT.unflatten(2, (height, width))

    # A head that reads the class token ignores the last map; the patches' last say is earlier.
    patch_tokens = [each for each in tokens if len(each) == 1 and each.shape[1] >= height * width]
    for features in (deepest, *reversed(patch_tokens)):
        (gradient,) = torch.autograd.grad(evidence, features, retain_graph=True, allow_unused=True)
        if gradient is not None:
            weights = as_map(gradient).mean((2, 3), keepdim=True) if averaged else as_map(gradient)
            if weights.any() or not patch_tokens:
                return (weights * as_map(features.detach())).sum(1, keepdim=True).relu()
    raise ConfigError("the class scores do not depend on the backbone's deepest map.")


@torch.enable_grad()
def grad_cam(model: TrainedModel, image: np.ndarray, label: int | None = None) -> Saliency:
    """Explain `label`; by default the top class, or a segmentor's smallest over 1% of pixels."""
    inputs = model.prepare(image)
    pixels = (255 * model.pixel_format.decode(inputs)[0]).round().byte()
    view = pixels.permute(1, 2, 0).contiguous().cpu().numpy()
    scores, maps, tokens = _traced_scores(model, inputs)
    if not maps:
        raise ConfigError("the backbone returns no feature map.")
    rows = scores.movedim(1, -1).flatten(0, -2)
    if not len(rows):
        return Saliency(None, np.zeros(view.shape[:2], np.float32), view)
    if label is None:
        label = _default_label(rows.detach(), per_pixel=scores.ndim == 4)
    of_boxes = model.run.task == "detection"
    evidence = _evidence(rows, label, has_background=of_boxes)
    # A box head weighs each place apart: averaging its gradient leaves blank or stray maps.
    coarse = _weighted_map(evidence, maps[-1], tokens, averaged=not of_boxes).float()
    heat = nn.functional.interpolate(coarse, view.shape[:2], mode="bilinear")[0, 0]
    return Saliency(label, (heat / heat.max()).nan_to_num(0).cpu().numpy(), view)
