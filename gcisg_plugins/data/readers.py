"""Telling which layout a folder has, and reading it."""

import logging
from collections.abc import Callable, Collection
from pathlib import Path
from typing import cast

from gcisg_plugins.data import (
    cityscapes,
    class_folders,
    coco,
    digits,
    mask_folders,
    naming,
    voc,
    yolo,
)
from gcisg_plugins.data.classes import ClassSpec
from gcisg_plugins.data.datasets import (
    ClassificationSet,
    Dataset,
    DetectionSet,
    ImageRef,
    SegmentationSet,
    Split,
    Task,
)
from gcisg_plugins.data.folder import Folder
from gcisg_plugins.data.splits import has_splits, photo_splits, select
from gcisg_plugins.data.street_sets import find_street_set
from gcisg_plugins.errors import DataError

logger = logging.getLogger(__name__)

_BOX_LAYOUTS: list[
    tuple[Callable[[Folder], bool], Callable[[Folder, Split | None, ClassSpec], DetectionSet]]
] = [
    (cityscapes.has_instance_masks, cityscapes.read_cityscapes_boxes),
    (coco.is_coco, coco.read_coco),
    (voc.is_voc, voc.read_voc),
    (yolo.is_yolo, yolo.read_yolo),
]
_EXPECTED: dict[Task | None, str] = {
    "detection": "a COCO JSON file, or a VOC XML or YOLO text file named after each image",
    "segmentation": mask_folders.EXPECTED,
    "classification": class_folders.EXPECTED,
    None: "COCO, VOC or YOLO files, images/ with masks/, or one folder for each class",
}


def read_dataset(
    root: Path | str,
    split: Split | None,
    task: Task | None = None,
    classes: ClassSpec = (),
    ignore: Collection[int] = (),
) -> Dataset:
    """Read `split` of a labelled folder, or all of a folder that has no splits.

    Image headers are read, but no photograph is decoded. `ignore` lists mask values that are
    no class.
    """
    folder = Folder(root)
    task = task or detect_task(folder)
    dataset = read_folder(folder, split, task, classes, ignore) if task else None
    if dataset is not None:
        return dataset
    if not folder.photos:
        raise folder.nothing_usable(_EXPECTED[task])
    found = detect_task(folder)
    holds = f"labels for {found}, not for {task}" if found else "images but no labels"
    raise DataError(f"{folder.root} has {holds}; expected {_EXPECTED[task]}.")


def read_detection(root: Path | str, split: Split | None, classes: ClassSpec = ()) -> DetectionSet:
    return cast(DetectionSet, read_dataset(root, split, "detection", classes))


def read_segmentation(
    root: Path | str, split: Split | None, classes: ClassSpec = (), ignore: Collection[int] = ()
) -> SegmentationSet:
    return cast(SegmentationSet, read_dataset(root, split, "segmentation", classes, ignore))


def read_classification(
    root: Path | str, split: Split | None, classes: ClassSpec = ()
) -> ClassificationSet:
    return cast(ClassificationSet, read_dataset(root, split, "classification", classes))


def list_images(root: Path | str, split: Split | None) -> list[ImageRef]:
    """The photographs of a folder of any layout, or one file. No label file is opened."""
    if Path(root).is_file():
        return [Path(root).absolute()]
    folder = Folder(root)
    if digits.digit_files(folder):
        return digits.list_digits(folder, split)
    splits = photo_splits(folder, folder.photos)
    photos = select(folder, splits, split)
    if not photos:
        raise folder.nothing_usable("JPEG, PNG, BMP, TIFF or WebP files")
    if split and not has_splits(splits) and has_splits(coco.json_splits(folder)):
        folder.problems.add("only the label files tell the splits apart, so all images are used")
    for problem in folder.problems:
        logger.warning("%s: %s", folder.root, problem)
    # By name first: a class folder is a label too, and must not set the order.
    return [*sorted(photos, key=lambda path: (path.name, path.parts))]


def detect_task(folder: Folder) -> Task | None:
    """A folder with both boxes and masks is for detection, unless it is Cityscapes."""
    if digits.digit_files(folder):
        return "classification"
    if cityscapes.fine_masks(folder, "labelIds") or cityscapes.fine_masks(folder, "labelTrainIds"):
        return "segmentation"
    if any(matches(folder) for matches, _ in _BOX_LAYOUTS):
        return "detection"
    if folder.masks:
        return "segmentation"
    return "classification" if class_folders.is_class_folders(folder) else None


def _refuse_two_domains(folder: Folder) -> None:
    """Read as one set, they would put real labels into training, or renders into a score."""
    names = {name for path in folder.photos for name in folder.folders_of(path)}
    if rivals := naming.rival_domains(names):
        raise DataError(f"{folder.root} holds two sets, {' and '.join(rivals)}; give one of them.")


def read_folder(
    folder: Folder, split: Split | None, task: Task, spec: ClassSpec, ignore: Collection[int]
) -> Dataset | None:
    """None if the folder has no labels for `task`."""
    if task != "classification":  # where "real" can be a class
        _refuse_two_domains(folder)
    if task == "detection":
        read = next((read for matches, read in _BOX_LAYOUTS if matches(folder)), None)
        return read(folder, split, spec) if read else None
    if task == "segmentation":
        if street_set := find_street_set(folder):
            return street_set.read(folder, split, spec, ignore)
        return mask_folders.read_mask_folders(folder, split, spec, ignore) if folder.masks else None
    if digits.digit_files(folder):
        return digits.read_digits(folder, split, spec)
    return None if folder.masks else class_folders.read_class_folders(folder, split, spec)
