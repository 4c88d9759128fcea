"""Training batches: source images, then target images, continuing where a run stopped."""

import copy
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.data import DatasetMapper, build_detection_train_loader
from detectron2.data import detection_utils as utils
from detectron2.data import get_detection_dataset_dicts as dataset_records
from detectron2.data import transforms as T
from detectron2.data.samplers import TrainingSampler
from detectron2.structures import BoxMode
from detectron2.utils import comm

from gcisg_plugins.data import load_image
from gcisg_plugins.detection.crowding import paste_objects
from gcisg_plugins.detection.datasets import Record, target_records
from gcisg_plugins.errors import ConfigError, DataError
from gcisg_plugins.training.crops import draw_window
from gcisg_plugins.training.hardware import seed_step

# Detectron2 0.6 rasterises outlines with `np.bool`, which NumPy 1.24 to 1.26 lack.
vars(np).setdefault("bool", bool)


class ZoomedCrop(T.Augmentation):
    """A square crop at a random zoom, most often round one of the image's objects."""

    def __init__(self, size: int, short_edge: int, zoom: tuple[float, float], on_object: float):
        self.size, self.short_edge, self.zoom, self.on_object = size, short_edge, zoom, on_object

    def get_transform(self, image: np.ndarray, boxes: np.ndarray) -> T.Transform:
        point = None
        if len(boxes) and np.random.rand() < self.on_object:
            point = boxes[np.random.randint(len(boxes))].reshape(2, 2).mean(0)
        height, width = image.shape[:2]
        window = draw_window(width, height, self.size, self.short_edge, self.zoom, point)
        resize = T.ResizeTransform(window.height, window.width, window.out_height, window.out_width)
        return T.TransformList([T.CropTransform(*window[:4]), resize])


def in_format(image: np.ndarray, image_format: str) -> np.ndarray:
    if image_format not in ("RGB", "BGR"):
        raise ConfigError(f"INPUT.FORMAT is {image_format}, but must be RGB or BGR.")
    return image if image_format == "RGB" else image[:, :, ::-1]


class Mapper(DatasetMapper):
    """The stock mapper, on images as `gcisg check` reads them, with boxes shown to the crop."""

    @classmethod
    def from_config(cls, cfg: CfgNode, is_train: bool = True) -> dict[str, Any]:
        arguments, crop = super().from_config(cfg, is_train), cfg.INPUT.ZOOMED_CROP
        if is_train and crop.SIZE:
            flips = [each for each in arguments["augmentations"] if isinstance(each, T.RandomFlip)]
            zoomed = ZoomedCrop(crop.SIZE, cfg.INPUT.MIN_SIZE_TRAIN[0], crop.ZOOM, crop.ON_OBJECT)
            arguments["augmentations"] = [zoomed, *flips]
        return arguments

    def __call__(self, record: Record) -> Record:
        record = copy.deepcopy(record)
        image = in_format(load_image(Path(record["file_name"])), self.image_format)
        utils.check_image_size(record, image)
        boxes = [
            BoxMode.convert(each["bbox"], each["bbox_mode"], BoxMode.XYXY_ABS)
            for each in record.get("annotations", ())
            if not each.get("iscrowd")
        ]
        changing = T.AugInput(image, boxes=np.array(boxes, np.float32).reshape(-1, 4))
        transforms = self.augmentations(changing)
        shape = changing.image.shape[:2]
        record["image"] = torch.from_numpy(changing.image.transpose(2, 0, 1).copy())
        if self.proposal_topk is not None:
            utils.transform_proposals(record, shape, transforms, proposal_topk=self.proposal_topk)
        if not self.is_train:
            record.pop("annotations", None)
        elif "annotations" in record:
            self._transform_annotations(record, transforms, shape)
        return record


class _ResumedSampler(TrainingSampler):
    def __init__(self, size: int, seed: int, skipped: int) -> None:
        super().__init__(size, seed=seed)
        self._skipped = skipped

    def __iter__(self) -> Iterator[int]:
        return islice(super().__iter__(), self._skipped, None)


def _source_records(cfg: CfgNode) -> list[Record]:
    records = dataset_records(
        cfg.DATASETS.TRAIN,
        filter_empty=False,
        proposal_files=cfg.DATASETS.PROPOSAL_FILES_TRAIN if cfg.MODEL.LOAD_PROPOSALS else None,
    )
    with_objects = [
        record
        for record in records
        if any(not each.get("iscrowd") for each in record.get("annotations", ()))
    ]
    if not with_objects:
        raise DataError(f"No image of {', '.join(cfg.DATASETS.TRAIN)} has a box to train on.")
    return with_objects if cfg.DATALOADER.FILTER_EMPTY_ANNOTATIONS else records


def training_batches(cfg: CfgNode, first_step: int = 0) -> Iterator[list[Record]]:
    seed = cfg.SEED if cfg.SEED >= 0 else comm.shared_random_seed()

    def loader(records: list[Record], batch_size: int, stream: int) -> Any:
        skipped = first_step * batch_size // comm.get_world_size()
        sampler = _ResumedSampler(len(records), seed + stream, skipped)
        is_stock = stream == 0 and cfg.DATALOADER.SAMPLER_TRAIN != "TrainingSampler"
        return build_detection_train_loader(
            cfg,
            dataset=records,
            mapper=Mapper(cfg, True),
            total_batch_size=batch_size,
            aspect_ratio_grouping=cfg.DATALOADER.ASPECT_RATIO_GROUPING,
            **({} if is_stock else {"sampler": sampler}),
        )

    def joined() -> Iterator[list[Record]]:
        # A generator, so that no worker starts before the first step asks for a batch.
        streams = [iter(each) for each in loaders]
        for step in count(first_step):
            seed_step(seed, step, comm.get_rank())
            batch = [record for stream in streams for record in next(stream)]
            if cfg.INPUT.PASTED_OBJECTS:
                paste_objects(batch, cfg.INPUT.PASTED_OBJECTS)
            yield batch

    if cfg.INPUT.PASTED_OBJECTS and (cfg.MODEL.MASK_ON or cfg.MODEL.KEYPOINT_ON):
        raise ConfigError("Pasted objects have boxes only; set INPUT.PASTED_OBJECTS to 0.")
    loaders = [loader(_source_records(cfg), cfg.SOLVER.IMS_PER_BATCH, 0)]
    if target := [record for entry in cfg.DATASETS.TARGET for record in target_records(entry)]:
        size = cfg.SOLVER.TARGET_IMS_PER_BATCH or cfg.SOLVER.IMS_PER_BATCH
        loaders.append(loader(target, size, 1))
    return joined()
