"""From the boxes of any layout to a `DetectionSet`: real image sizes, clipping, class matching."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gcisg_plugins.data.classes import ClassSpec, match_classes
from gcisg_plugins.data.datasets import Box, Corners, DetectionSample, DetectionSet
from gcisg_plugins.data.folder import Folder
from gcisg_plugins.data.images import image_size, is_sideways, open_image
from gcisg_plugins.data.problems import ProblemLog
from gcisg_plugins.errors import DataError

# Tools disagree by a pixel on where an image starts and ends; that is not worth a warning.
_CLIP_TOLERANCE = 1.0


@dataclass(slots=True)
class NamedBox:
    name: str
    xyxy: Corners
    crowd: bool = False
    area: float | None = None
    segmentation: Any = None


@dataclass(slots=True)
class Annotation:
    """One image's boxes, as its label file gives them."""

    image: Path
    boxes: list[NamedBox]
    stated_size: tuple[int, int] | None = None
    normalised: bool = False
    """Whether coordinates are fractions of the width and height."""


def build_detection_set(
    folder: Folder,
    layout: str,
    expected: str,
    annotations: Iterable[Annotation | DataError],
    spec: ClassSpec,
    names: Sequence[str] | None = None,
) -> DetectionSet:
    """`names` are the classes that the data declares; by default, those that its boxes use."""
    sized = []
    for annotation in annotations:
        if isinstance(annotation, DataError):
            folder.problems.add("images with unreadable labels skipped", annotation)
        elif size := _real_size(annotation, folder.problems):
            sized.append((annotation, size))
    if not sized:
        raise folder.nothing_usable(expected)
    used = sorted({box.name for annotation, _ in sized for box in annotation.boxes})
    classes, labels = match_classes(folder, [*(names or ()), *used], spec)
    samples = [
        DetectionSample(each.image, *size, _kept_boxes(each, size, labels, folder.problems))
        for each, size in sorted(sized, key=lambda pair: pair[0].image.parts)
    ]
    if not any(sample.objects for sample in samples):
        causes = f" ({folder.problems})" if any(folder.problems) else ""
        raise DataError(f"{folder.root} has {layout} labels but no box to use{causes}.")
    return DetectionSet(layout, folder.root, classes, samples, list(folder.problems))


def _real_size(annotation: Annotation, problems: ProblemLog) -> tuple[int, int] | None:
    try:
        size = image_size(annotation.image)
    except DataError as error:
        problems.add("unreadable images skipped", error)
        return None
    stated = annotation.stated_size
    if stated and all(stated) and stated != size:
        with open_image(annotation.image) as image:
            if stated == size[::-1] and is_sideways(image):
                problems.add("images labelled before their EXIF rotation skipped", annotation.image)
                return None
        problems.add(
            "images whose labels state another size (boxes are not rescaled)", annotation.image
        )
    return size


def _kept_boxes(
    annotation: Annotation, size: tuple[int, int], labels: dict[str, int], problems: ProblemLog
) -> list[Box]:
    limits = size * 2
    kept = []
    for box in annotation.boxes:
        if box.name not in labels:
            problems.add(f"boxes of class {box.name!r} skipped", annotation.image)
            continue
        given, polygons = list(box.xyxy), box.segmentation
        if annotation.normalised:
            given = _in_pixels(given, size)
            polygons = polygons and [_in_pixels(polygon, size) for polygon in polygons]
        x0, y0, x1, y1 = (float(min(max(v, 0), top)) for v, top in zip(given, limits, strict=True))
        if not (all(map(math.isfinite, given)) and x0 < x1 and y0 < y1):
            problems.add("boxes that are empty or outside the image dropped", annotation.image)
            continue
        xyxy = (x0, y0, x1, y1)
        if any(abs(a - b) > _CLIP_TOLERANCE for a, b in zip(given, xyxy, strict=True)):
            problems.add("boxes clipped to the image", annotation.image)
        area = box.area or (x1 - x0) * (y1 - y0)
        kept.append(Box(labels[box.name], xyxy, box.crowd, area, polygons))
    return kept


def _in_pixels(coordinates: Sequence[float], size: tuple[int, int]) -> list[float]:
    return [value * size[index % 2] for index, value in enumerate(coordinates)]
