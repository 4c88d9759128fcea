"""Class-per-folder sets, digit files and unlabelled folders, as squares of one size."""

import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmengine.logging import print_log
from mmengine.registry import DATASETS
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset

from gcisg_plugins.data import (
    ClassSpec,
    ImageRef,
    Split,
    list_images,
    load_image,
    read_classification,
)


def _resized(image: np.ndarray, size: int, box: tuple[float, float, float, float]) -> Tensor:
    picture = Image.fromarray(image).resize((size, size), Image.Resampling.BILINEAR, box)
    return torch.from_numpy(np.array(picture))


def central_square(image: np.ndarray, size: int) -> Tensor:
    """The largest one, as (size, size, 3) uint8."""
    height, width = image.shape[:2]
    left, top = max(0, width - height) / 2, max(0, height - width) / 2
    return _resized(image, size, (left, top, width - left, height - top))


class _TrainingImages(Dataset):
    """Random crops of at least `crop_area` of the central square's area."""

    def __init__(self, images: Sequence[ImageRef], size: int, crop_area: float, flip: bool) -> None:
        self._images, self._size, self._crop_area = images, size, crop_area
        self._flip = flip and not isinstance(images[0], np.ndarray)  # those are digits

    def __len__(self) -> int:
        return len(self._images)

    def __getitem__(self, index: int) -> dict[str, Any]:
        image = load_image(self._images[index])
        if self._crop_area >= 1:
            square = central_square(image, self._size)
        else:
            height, width = image.shape[:2]
            side = min(height, width) * math.sqrt(random.uniform(self._crop_area, 1))
            stretch = math.exp(random.uniform(-0.14, 0.14))
            across, down = min(width, side * stretch), min(height, side / stretch)
            left, top = random.uniform(0, width - across), random.uniform(0, height - down)
            box = (left, top, min(width, left + across), min(height, top + down))
            square = _resized(image, self._size, box)
        return {"inputs": square.flip(1) if self._flip and random.random() < 0.5 else square}


@DATASETS.register_module()
class FolderClsDataset(_TrainingImages):
    """The "val" split is never cropped at random or flipped."""

    def __init__(
        self,
        data_root: str,
        size: int,
        split: Split = "train",
        classes: ClassSpec = (),
        crop_area: float = 1.0,
        flip: bool = False,
    ) -> None:
        dataset = read_classification(data_root, split, classes)
        print_log(dataset.summary(), "current")
        images, is_training = [sample.image for sample in dataset.samples], split == "train"
        super().__init__(images, size, crop_area if is_training else 1, flip and is_training)
        self._labels = [sample.label for sample in dataset.samples]
        self.metainfo = {"classes": dataset.classes}

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {**super().__getitem__(index), "labels": self._labels[index]}


@DATASETS.register_module()
class UnlabelledClsDataset(_TrainingImages):
    def __init__(self, data_root: str, size: int, crop_area: float = 1.0, flip: bool = False):
        super().__init__(list_images(data_root, "train"), size, crop_area, flip)
