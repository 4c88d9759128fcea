"""Any folder that `gcisg check` reads, as an MMSegmentation dataset."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from mmengine.dataset import Compose
from mmengine.logging import print_log
from mmseg.registry import DATASETS, TRANSFORMS
from torch.utils.data import Dataset

from gcisg_plugins.data import (
    ClassSpec,
    SegmentationSet,
    Split,
    class_palette,
    list_images,
    read_segmentation,
)
from gcisg_plugins.errors import ConfigError
from gcisg_plugins.segmentation.transforms import ReadMask, read_image, without_gaps

Pipeline = Sequence[dict[str, Any]]
_LEAST_PIXELS = 32


def pipeline_of(dataset_cfg: Mapping[str, Any]) -> Pipeline:
    """The pipeline of a dataset config, from under any RepeatDataset or ConcatDataset."""
    if "dataset" in dataset_cfg:
        return pipeline_of(dataset_cfg["dataset"])
    return dataset_cfg.get("pipeline") or pipeline_of(dataset_cfg["datasets"][0])


def build_pipeline(pipeline: Pipeline, read_mask: ReadMask | None) -> Callable[[Any], Any]:
    """A stock pipeline with our readers for its loaders. Without `read_mask`, it reads none."""
    ours = {"LoadImageFromFile": read_image, "LoadAnnotations": read_mask}
    steps = [ours[s["type"]] if s["type"] in ours else TRANSFORMS.build(s) for s in pipeline]
    return Compose([step for step in steps if step is not None])


def _survey(dataset: SegmentationSet) -> tuple[dict[int, np.ndarray], list[int]]:
    """The images that hold each class, and the classes from most pixels to fewest."""
    images, pixels = defaultdict(list), Counter[int]()
    with ThreadPoolExecutor() as pool:
        masks = (sample.mask for sample in dataset.samples)
        for index, areas in enumerate(pool.map(dataset.load_mask.areas, masks)):
            pixels.update(areas)
            for label, area in areas.items():
                if area >= _LEAST_PIXELS:
                    images[label].append(index)
    by_class = {label: np.array(images[label]) for label in sorted(images)}
    return by_class, [label for label, _ in pixels.most_common()]


@DATASETS.register_module()
class FolderSegDataset(Dataset):
    """GTA5, SYNTHIA, Cityscapes, BDD100K, Mapillary or plain folders, as they are.

    Args:
        data_root: a folder, or several by name, which `IoUBySet` then scores apart.
        classes: one `[name, *aliases]` per class. By default, those of the first folder.
        ignore: mask values that are no class.
        rare_classes: the share of samples drawn by class, rare ones most often, not by image.
        fill_gaps: the widest gap within a class that is filled, in pixels of a training crop.
    """

    def __init__(
        self,
        data_root: str | Mapping[str, str],
        pipeline: Pipeline,
        split: Split = "train",
        classes: ClassSpec = (),
        ignore: Sequence[int] = (),
        rare_classes: float = 0.0,
        fill_gaps: int = 0,
    ) -> None:
        if fill_gaps < 0 or (fill_gaps and split != "train"):
            raise ConfigError("fill_gaps is a number of pixels, for the training split alone.")
        roots = {"": data_root} if isinstance(data_root, str) else dict(data_root)
        sets: list[SegmentationSet] = []
        for root in roots.values():
            sets.append(read_segmentation(root, split, classes, ignore))
            classes = classes or [[name] for name in sets[0].classes]
            print_log(sets[-1].summary(), "current")
        self._samples = [
            (index, sample) for index, each in enumerate(sets) for sample in each.samples
        ]
        self.pipeline = build_pipeline(pipeline, ReadMask([each.load_mask for each in sets]))
        self._rare_classes, self._fill_gaps = rare_classes, fill_gaps
        self._images_by_class, self._largest_first = (
            _survey(sets[0]) if rare_classes or fill_gaps else ({}, [])
        )
        self.metainfo = {
            "classes": sets[0].classes,
            "palette": class_palette(len(sets[0].classes)).tolist(),
            "set_names": list(roots),
        }

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> dict[str, Any]:
        wanted = None
        if self._rare_classes and self._images_by_class and np.random.rand() < self._rare_classes:
            odds = np.array([1 / len(images) for images in self._images_by_class.values()])
            wanted = np.random.choice(list(self._images_by_class), p=odds / odds.sum())
            index = np.random.choice(self._images_by_class[wanted])
        set_index, sample = self._samples[index]
        packed = self.pipeline(
            {
                "img_path": str(sample.image),
                "seg_map_path": str(sample.mask),
                "set_index": set_index,
                "wanted_class": wanted,
            }
        )
        samples = packed["data_samples"]
        for each in samples if isinstance(samples, list) else [samples]:  # a list under TTA
            each.set_metainfo({"set_index": set_index})
            if self._fill_gaps:
                mask = each.gt_sem_seg.data[0].numpy()  # shares the tensor's memory
                mask[:] = without_gaps(mask, self._largest_first, self._fill_gaps)
        return packed


@DATASETS.register_module()
class UnlabelledSegDataset(Dataset):
    """A folder's training images. No label file is opened."""

    def __init__(self, data_root: str, pipeline: Pipeline) -> None:
        self._images = list_images(data_root, "train")
        self.pipeline = build_pipeline(pipeline, ReadMask())

    def __len__(self) -> int:
        return len(self._images)

    def __getitem__(self, index: int) -> dict[str, Any]:
        packed = self.pipeline({"img_path": str(self._images[index])})
        del packed["data_samples"].gt_sem_seg
        return packed
