"""Let `DATASETS.TRAIN`, `TEST` and `TARGET` name folders as well as registered sets."""

import json
import logging
import os
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.structures import BoxMode

from gcisg_plugins.data import (
    Box,
    ClassSpec,
    DetectionSet,
    Split,
    list_images,
    read_detection,
)
from gcisg_plugins.errors import DataError

logger = logging.getLogger("detectron2.gcisg")
Record = dict[str, Any]

# What the archives unpack to, and what users rename that to.
_OTHER_NAMES = {
    "sim10k": ("Sim10k", "SIM10K", "repro_10k_images", "VOC2012"),
    "cityscapes": ("Cityscapes",),
}


def find_folder(entry: str) -> Path:
    root = Path(os.environ.get("DETECTRON2_DATASETS", "datasets")).expanduser()
    candidates = [root / name for name in (entry, *_OTHER_NAMES.get(entry, ()))]
    if entry == "cityscapes" and any(root.glob("leftImg8bit*")):
        candidates.append(root)
    for folder in (*candidates, Path(entry).expanduser()):
        if folder.is_dir():
            return folder.absolute()
    raise DataError(
        f"{entry} is neither a registered dataset nor a folder, here or in {root} "
        "(set DETECTRON2_DATASETS to the folder that holds it)."
    )


def _annotation(box: Box, masks: bool) -> Record:
    annotation = {
        "bbox": list(box.xyxy),
        "bbox_mode": BoxMode.XYXY_ABS,
        "category_id": box.label,
        "iscrowd": int(box.crowd),
        "area": box.area,
    }
    return {**annotation, "segmentation": box.segmentation} if masks else annotation


def _records(dataset: DetectionSet, masks: bool) -> list[Record]:
    for sample in dataset.samples if masks else ():
        if any(box.segmentation is None and not box.crowd for box in sample.objects):
            raise DataError(f"MODEL.MASK_ON needs object outlines, and {sample.image} has none.")
    return [
        {
            "file_name": str(sample.image),
            "image_id": number,
            "width": sample.width,
            "height": sample.height,
            "annotations": [_annotation(box, masks) for box in sample.objects],
        }
        for number, sample in enumerate(dataset.samples, 1)
    ]


def register_set(dataset: DetectionSet, split: Split, masks: bool = False) -> str:
    """Put a set that was read into Detectron2's catalogue, in place of any earlier reading."""
    name, records = f"{dataset.root} ({split})", _records(dataset, masks)
    for catalogue in (DatasetCatalog, MetadataCatalog):
        catalogue.pop(name, None)
    DatasetCatalog.register(name, lambda: records)
    MetadataCatalog.get(name).set(thing_classes=dataset.classes, from_folder=True)
    return name


def class_spec(cfg: CfgNode) -> ClassSpec:
    return [[entry] if isinstance(entry, str) else entry for entry in cfg.DATASETS.CLASSES]


def register(cfg: CfgNode, entry: str, split: Split) -> str:
    """The catalogue's name for an entry of `DATASETS`."""
    if entry in DatasetCatalog:
        return entry
    dataset = read_detection(find_folder(entry), split, class_spec(cfg))
    logger.info(dataset.summary())
    return register_set(dataset, split, cfg.MODEL.MASK_ON)


def with_registered_sets(cfg: CfgNode, training: bool) -> CfgNode:
    """A copy in which the folders in use are catalogue names, and set the number of classes."""
    cfg = cfg.clone()
    cfg.defrost()
    splits: dict[str, Split] = {"TRAIN": "train", "TEST": "val"} if training else {"TEST": "val"}
    for key, split in splits.items():
        names = []
        for entry in cfg.DATASETS[key]:
            names.append(register(cfg, entry, split))
            if not cfg.DATASETS.CLASSES and names[-1] != entry:
                found = MetadataCatalog.get(names[-1]).thing_classes
                cfg.DATASETS.CLASSES = [[name] for name in found]
        cfg.DATASETS[key] = tuple(names)
    if cfg.DATASETS.CLASSES:
        cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(cfg.DATASETS.CLASSES)
    return cfg


def target_records(entry: str) -> list[Record]:
    """Images alone. No "annotations" key: Detectron2 drops records in which it is empty."""
    if entry in DatasetCatalog:
        return [{"file_name": record["file_name"]} for record in DatasetCatalog.get(entry)]
    return [{"file_name": str(image)} for image in list_images(find_folder(entry), "train")]


def ground_truth_json(name: str) -> str:
    """A folder's labels as COCO JSON. Ids start at 1: pycocotools never matches id 0."""
    records = DatasetCatalog.get(name)
    annotations: list[Record] = []
    for record in records:
        for each in record["annotations"]:
            box = BoxMode.convert(each["bbox"], BoxMode.XYXY_ABS, BoxMode.XYWH_ABS)
            annotation = {**each, "bbox": box, "image_id": record["image_id"]}
            if "segmentation" in each and each["segmentation"] is None:
                left, top, right, bottom = each["bbox"]
                annotation["segmentation"] = [[left, top, right, top, right, bottom, left, bottom]]
            annotations.append({**annotation, "id": len(annotations) + 1})
    images = [
        {"id": record["image_id"], "width": record["width"], "height": record["height"]}
        for record in records
    ]
    classes = MetadataCatalog.get(name).thing_classes
    categories = [{"id": label, "name": text} for label, text in enumerate(classes)]
    return json.dumps(
        {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    )
