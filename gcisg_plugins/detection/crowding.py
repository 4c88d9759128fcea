"""Paste objects so that they overlap others, which they seldom do in a rendered scene."""

import numpy as np
import torch
from detectron2.structures import Boxes, Instances
from torch import Tensor
from torch.nn.functional import interpolate

from gcisg_plugins.detection.datasets import Record

_LEAST_SIDE = 10
_LEAST_VISIBLE = 0.3


def _whole_objects(records: list[Record]) -> list[tuple[Tensor, Tensor]]:
    """The pixels and class of each object that its image's edge does not cut."""
    objects = []
    for record in records:
        image, truth = record["image"], record["instances"]
        for box, label in zip(truth.gt_boxes.tensor.round().int(), truth.gt_classes, strict=True):
            left, top, right, bottom = box.tolist()
            is_whole = min(left, top, image.shape[2] - right, image.shape[1] - bottom) > 0
            if is_whole and min(right - left, bottom - top) >= _LEAST_SIDE:
                objects.append((image[:, top:bottom, left:right].float(), label))
    return objects


def _opacity(height: int, width: int) -> Tensor:
    """A box with round corners and a soft rim, so that no seam gives its extent away."""
    rows, columns = (torch.linspace(-1, 1, side) ** 4 for side in (height, width))
    return ((1.15 - (rows[:, None] + columns)) / 0.4).clamp(0, 1)


def _crowd(record: Record, objects: list[tuple[Tensor, Tensor]], count: int) -> None:
    image, truth = record["image"].to(torch.float32, copy=True), record["instances"]
    boxes, labels = truth.gt_boxes.tensor.tolist(), list(truth.gt_classes)
    owners = np.full(image.shape[1:], -1)
    windows = [
        np.s_[int(top) : int(low) + 1, int(left) : int(right) + 1]
        for left, top, right, low in boxes
    ]
    for _ in range(count):
        pixels, label = objects[np.random.randint(len(objects))]
        left, top, right, bottom = boxes[np.random.randint(len(boxes))]
        height = round((bottom - top) * np.random.uniform(0.7, 1.4))
        width = round(height * pixels.shape[2] / pixels.shape[1])
        across = np.random.choice([-1, 1]) * np.random.uniform(0.25, 0.6) * (right - left + width)
        x = round((left + right - width) / 2 + across)
        y = round((top + bottom - height) / 2 + np.random.uniform(-0.2, 0.3) * height)
        fits = 0 <= x <= image.shape[2] - width and 0 <= y <= image.shape[1] - height
        if not fits or min(width, height) < _LEAST_SIDE or height > 3 * pixels.shape[1]:
            continue
        window, covered = np.s_[y : y + height, x : x + width], owners.copy()
        covered[window] = len(boxes)
        if any((covered[w] <= n).mean() < _LEAST_VISIBLE for n, w in enumerate(windows)):
            continue
        pixels = interpolate(pixels[None], (height, width), mode="bilinear", antialias=True)[0]
        pixels = pixels.flip(2) if np.random.rand() < 0.5 else pixels
        image[:, window[0], window[1]].lerp_(pixels, _opacity(height, width))
        owners = covered
        windows.append(window)
        boxes.append([x, y, x + width, y + height])
        labels.append(label)
    record["image"] = image.round().to(record["image"].dtype)
    record["instances"] = Instances(
        truth.image_size, gt_boxes=Boxes(torch.tensor(boxes)), gt_classes=torch.stack(labels)
    )


def paste_objects(records: list[Record], most: int) -> None:
    """Beside the objects of each labelled image, paste up to `most` from the whole batch."""
    records = [record for record in records if len(record.get("instances", ()))]
    if objects := _whole_objects(records):
        for record in records:
            _crowd(record, objects, np.random.randint(most + 1))


def with_pasted_objects(
    records: list[Record], labels: list[Instances], most: int
) -> tuple[list[Record], list[Instances]]:
    """The same for unlabelled records and their pseudo-labels, which are left as they are."""
    copies = [
        {**record, "instances": own.to("cpu")} for record, own in zip(records, labels, strict=True)
    ]
    paste_objects(copies, most)
    return copies, [each.pop("instances").to(labels[0].gt_boxes.device) for each in copies]
