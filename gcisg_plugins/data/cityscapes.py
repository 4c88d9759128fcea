"""Cityscapes' classes, and its boxes, which come from the instance masks."""

from pathlib import Path

import numpy as np

from gcisg_plugins.data.boxes import Annotation, NamedBox, build_detection_set
from gcisg_plugins.data.classes import ClassSpec
from gcisg_plugins.data.datasets import DetectionSet, Split
from gcisg_plugins.data.files import read_each
from gcisg_plugins.data.folder import Folder
from gcisg_plugins.data.masks import distinct_values, read_indices
from gcisg_plugins.data.pairing import labelled_only, pair_labels

# fmt: off
NAME_BY_LABEL_ID = {
    7: "road", 8: "sidewalk", 11: "building", 12: "wall", 13: "fence", 17: "pole",
    19: "traffic light", 20: "traffic sign", 21: "vegetation", 22: "terrain", 23: "sky",
    24: "person", 25: "rider", 26: "car", 27: "truck", 28: "bus", 31: "train", 32: "motorcycle",
    33: "bicycle",
}
# fmt: on
CITYSCAPES_CLASSES = tuple(NAME_BY_LABEL_ID.values())
EXPECTED = "leftImg8bit/SPLIT/CITY/*_leftImg8bit.png with gtFine/SPLIT/CITY/*_gtFine_*.png"

_OBJECT_NAMES = {label_id: name for label_id, name in NAME_BY_LABEL_ID.items() if label_id >= 24}
_IDS_PER_LABEL = 1000


def fine_masks(folder: Folder, kind: str) -> list[Path]:
    return [path for path in folder.masks if path.stem.endswith(f"_gtFine_{kind}")]


def has_instance_masks(folder: Folder) -> bool:
    return bool(fine_masks(folder, "instanceIds"))


def read_cityscapes_boxes(folder: Folder, split: Split | None, spec: ClassSpec) -> DetectionSet:
    pairs = labelled_only(folder, pair_labels(folder, fine_masks(folder, "instanceIds"), split))
    annotations = read_each(lambda pair: _read_instances(*pair), pairs)
    names = list(_OBJECT_NAMES.values())
    return build_detection_set(folder, "cityscapes", EXPECTED, annotations, spec, names)


def _read_instances(image: Path, path: Path) -> Annotation:
    ids = read_indices(path)
    boxes = []
    for value in distinct_values(ids):
        is_group = value < _IDS_PER_LABEL
        if name := _OBJECT_NAMES.get(value if is_group else value // _IDS_PER_LABEL):
            pixels = ids == value
            ys = np.flatnonzero(pixels.any(axis=1))
            pixels = pixels[ys[0] : ys[-1] + 1]
            xs = np.flatnonzero(pixels.any(axis=0))
            # No +1 on the far corner, as in Detectron2, so that scores compare with its.
            xyxy = (float(xs[0]), float(ys[0]), float(xs[-1]), float(ys[-1]))
            boxes.append(NamedBox(name, xyxy, is_group, float(np.count_nonzero(pixels))))
    return Annotation(image, boxes, (ids.shape[1], ids.shape[0]))
