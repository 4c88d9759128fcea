"""One picture of a checked folder, with the labels drawn as training will see them."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from gcisg_plugins.data.check import CheckReport, Sample
from gcisg_plugins.data.datasets import (
    ClassificationSample,
    DetectionSample,
    SegmentationSample,
    SegmentationSet,
)
from gcisg_plugins.data.drawing import draw_boxes, draw_caption, draw_mask
from gcisg_plugins.data.images import load_image
from gcisg_plugins.errors import DataError

_COLUMNS, _ROWS = 4, 4
_CELL = (384, 288)
_GAP = 4


def save_contact_sheet(report: CheckReport, path: Path | str) -> None:
    """Save up to 16 samples, spread evenly over the set."""
    if not report.samples:
        raise DataError(f"{report.root} has no image to put on a contact sheet.")
    count = min(_COLUMNS * _ROWS, report.images)
    picks = np.linspace(0, report.images - 1, count).round().astype(int)
    tiles = [_tile(report, report.samples[index]) for index in picks]
    width = max(tile.width for tile in tiles) + _GAP
    height = max(tile.height for tile in tiles) + _GAP
    size = (min(count, _COLUMNS) * width + _GAP, math.ceil(count / _COLUMNS) * height + _GAP)
    sheet = Image.new("RGB", size, "white")
    for index, tile in enumerate(tiles):
        row, column = divmod(index, _COLUMNS)
        sheet.paste(tile, (_GAP + column * width, _GAP + row * height))
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        sheet.save(path)
    except (OSError, ValueError) as error:
        raise DataError(f"The contact sheet cannot be saved as {path}: {error}.") from error


def _tile(report: CheckReport, sample: Sample) -> Image.Image:
    ref = sample if isinstance(sample, Path) else sample.image
    photo = Image.fromarray(load_image(ref))
    small = ImageOps.contain(photo, _CELL)
    pixels = np.asarray(small)
    caption = [ref.name] if isinstance(ref, Path) else []
    if isinstance(sample, DetectionSample):
        boxes = [box for box in sample.objects if not box.crowd]
        corners = [np.multiply(box.xyxy, small.width / photo.width) for box in boxes]
        pixels = draw_boxes(pixels, corners, [box.label for box in boxes], report.classes)
    elif isinstance(sample, ClassificationSample):
        caption.insert(0, report.classes[sample.label])
    elif isinstance(sample, SegmentationSample) and isinstance(report.dataset, SegmentationSet):
        mask = Image.fromarray(report.dataset.load_mask(sample.mask))
        pixels = draw_mask(pixels, np.asarray(mask.resize(small.size, Image.Resampling.NEAREST)))
    return Image.fromarray(draw_caption(pixels, ": ".join(caption)))
