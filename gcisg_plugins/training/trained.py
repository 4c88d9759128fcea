"""What a finished run offers to `predict`, `export` and `report`, whichever host trained it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from gcisg_plugins.augment import PixelFormat
from gcisg_plugins.training.runs import Run, Scores


@dataclass
class Detections:
    """In the image's own pixels, most confident first."""

    xyxy: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    outlines: list[dict[str, Any]] | None = None
    """COCO RLE, from a Mask R-CNN."""


Prediction = Detections | np.ndarray
"""Boxes, a (height, width) array of class indices, or a vector of class probabilities."""


class TrainedModel(ABC):
    """The last checkpoint's student, in evaluation mode, with no guide, teacher or queue."""

    run: Run
    pixel_format: PixelFormat
    network: nn.Module
    backbone: nn.Module
    """The pretrained part of `network`; `methods.guided.stage_maps` lists its output."""
    windows: tuple[Sequence[int], Sequence[int]] | None = None
    """The size and stride of the windows over which `predict` averages `class_scores`, if any."""

    @abstractmethod
    def prepare(self, image: np.ndarray) -> Tensor:
        """Resize and normalise an RGB image to the network's (1, 3, H, W) input, on its device."""

    @abstractmethod
    def predict(self, image: np.ndarray) -> Prediction: ...

    @abstractmethod
    def class_scores(self, inputs: Tensor) -> Tensor:
        """Differentiable logits of prepared inputs.

        (N, classes) for classification and (N, classes, H, W) for segmentation. For detection,
        (boxes, classes) over the best proposals, each less its background logit.
        """

    @abstractmethod
    def pretrained_backbone(self) -> nn.Module | None:
        """The backbone before training, or None if the run started from random weights."""

    @abstractmethod
    def evaluate(self, folder: str) -> Scores:
        """Score the validation split of a labelled folder, in percent."""

    @abstractmethod
    def export(self, path: Path) -> list[Path]:
        """Write a checkpoint and config that load without this package, and return both paths."""
