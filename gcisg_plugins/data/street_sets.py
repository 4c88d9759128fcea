"""The published street datasets, each read into the 19 Cityscapes classes."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gcisg_plugins.data import cityscapes
from gcisg_plugins.data.cityscapes import CITYSCAPES_CLASSES, NAME_BY_LABEL_ID
from gcisg_plugins.data.class_tables import class_table_files
from gcisg_plugins.data.classes import ClassSpec, match_classes
from gcisg_plugins.data.datasets import IGNORE, SegmentationSet, Split
from gcisg_plugins.data.files import read_each
from gcisg_plugins.data.folder import Folder
from gcisg_plugins.data.images import open_image
from gcisg_plugins.data.masks import (
    MaskLoader,
    distinct_values,
    pair_masks,
    read_indices,
    read_red_channel,
)
from gcisg_plugins.errors import DataError

SYNTHIA_16 = tuple(name for name in CITYSCAPES_CLASSES if name not in ("terrain", "truck", "train"))
SYNTHIA_13 = tuple(name for name in SYNTHIA_16 if name not in ("wall", "fence", "pole"))

_TRAIN_IDS = dict(enumerate(CITYSCAPES_CLASSES))
# fmt: off
_SYNTHIA_IDS = {
    1: "sky", 2: "building", 3: "road", 4: "sidewalk", 5: "fence", 6: "vegetation", 7: "pole",
    8: "car", 9: "traffic sign", 10: "person", 11: "bicycle", 12: "motorcycle",
    15: "traffic light", 16: "terrain", 17: "rider", 18: "truck", 19: "bus", 20: "train",
    21: "wall",
}
# Vistas v1.2, merged as in RobustNet.
_MAPILLARY_IDS = {
    13: "road", 24: "road", 41: "road", 2: "sidewalk", 15: "sidewalk", 17: "building", 6: "wall",
    3: "fence", 45: "pole", 47: "pole", 48: "traffic light", 50: "traffic sign", 30: "vegetation",
    29: "terrain", 27: "sky", 19: "person", 20: "rider", 21: "rider", 22: "rider", 55: "car",
    61: "truck", 54: "bus", 58: "train", 57: "motorcycle", 52: "bicycle",
}
# fmt: on
_ROAD_ID, _ROAD_COLOUR = 7, [128, 64, 128]
_LAST_GTA5_ID = 34
_PROBED_MASKS = 16


@dataclass(frozen=True)
class StreetSet:
    """Where a recognised dataset keeps its masks, and what their values mean."""

    layout: str
    expected: str
    masks: list[Path]
    names: Mapping[int, str]
    decode: Callable[[Path], np.ndarray] = read_indices
    photos: list[Path] | None = None

    def read(
        self, folder: Folder, split: Split | None, spec: ClassSpec, ignore: Collection[int]
    ) -> SegmentationSet:
        samples = pair_masks(folder, self.masks, split, self.photos)
        if not samples:
            raise folder.nothing_usable(self.expected)
        classes, label_by_name = match_classes(folder, CITYSCAPES_CLASSES, spec)
        for name in CITYSCAPES_CLASSES:
            if name not in label_by_name:
                folder.problems.add("classes ignored", Path(name))
        labels = {
            value: label_by_name[name]
            for value, name in self.names.items()
            if name in label_by_name and value not in ignore
        }
        loader = MaskLoader(self.decode, labels)
        loader(samples[0].mask)  # masks of the wrong kind fail here, not in a training step
        problems = list(folder.problems)
        return SegmentationSet(self.layout, folder.root, classes, samples, problems, loader)


def find_street_set(folder: Folder) -> StreetSet | None:
    finders = (_cityscapes, _synthia, _bdd100k, _mapillary, _gta5)
    return next(filter(None, (find(folder) for find in finders)), None)


def _cityscapes(folder: Folder) -> StreetSet | None:
    for kind, names in (("labelIds", NAME_BY_LABEL_ID), ("labelTrainIds", _TRAIN_IDS)):
        if masks := cityscapes.fine_masks(folder, kind):
            return StreetSet("cityscapes", cityscapes.EXPECTED, masks, names)
    return None


def _synthia(folder: Folder) -> StreetSet | None:
    expected = "RGB/NAME.png with GT/LABELS/NAME.png"
    masks = [path for path in folder.masks if folder.folders_of(path)[-2:] == ("GT", "LABELS")]
    if originals := _originals(masks):
        return StreetSet("synthia", expected, originals, _SYNTHIA_IDS, read_red_channel)
    return StreetSet("synthia", expected, masks, _TRAIN_IDS) if masks else None


def _bdd100k(folder: Folder) -> StreetSet | None:
    masks = [
        path
        for path in folder.masks
        if path.stem.endswith("_train_id") or {"sem_seg", "masks"} <= set(folder.folders_of(path))
    ]
    if not masks:
        return None
    expected = "images/10k/SPLIT/NAME.jpg with labels/sem_seg/masks/SPLIT/NAME.png"
    photos = [path for path in folder.photos if "100k" not in folder.folders_of(path)]
    return StreetSet("bdd100k", expected, masks, _TRAIN_IDS, photos=photos)


def _mapillary(folder: Folder) -> StreetSet | None:
    masks = [path for path in folder.masks if path.parts[-2] == "labels"]
    versions = {path.parts[-3] for path in masks}
    if "v1.2" in versions:
        masks = [path for path in masks if path.parts[-3] == "v1.2"]
    elif "v2.0" in versions:
        raise DataError(
            f"{folder.root} has only Mapillary Vistas' v2.0 labels; the Cityscapes classes are "
            "taken from the v1.2 labels of the same download."
        )
    elif not (masks and versions <= {"training", "validation"} and _has_vistas_config(folder)):
        return None
    expected = "SPLIT/images/NAME.jpg with SPLIT/v1.2/labels/NAME.png"
    return StreetSet("mapillary", expected, _originals(masks), _MAPILLARY_IDS)


def _has_vistas_config(folder: Folder) -> bool:
    configs = [path for path in folder.files(".json") if path.name == "config.json"]
    is_vistas = (b"construction--" in path.read_bytes() for path in configs)
    return any(is_vistas) or "mapillary" in folder.root.name.lower()


def _gta5(folder: Folder) -> StreetSet | None:
    """GTA5's folders look like anyone's, so it is known by its palette or by its name."""
    if not folder.masks or class_table_files(folder):
        return None
    expected = "images/NUMBER.png with labels/NUMBER.png"
    masks = _originals(folder.masks)
    if not masks:
        return StreetSet("gta5", expected, folder.masks, _TRAIN_IDS)
    probes = masks[:: -(-len(masks) // _PROBED_MASKS)]
    if any(found is True for found in read_each(_has_label_id_palette, probes)):
        return StreetSet("gta5", expected, masks, NAME_BY_LABEL_ID)
    if not any("gta" in name.lower() for name in (folder.root.name, *folder.folders_of(masks[0]))):
        return None
    scans = read_each(lambda path: distinct_values(read_indices(path)), probes)
    values = {value for scan in scans if isinstance(scan, list) for value in scan} - {IGNORE}
    if not values or max(values) > _LAST_GTA5_ID:
        return None
    if max(values) in _TRAIN_IDS:
        folder.problems.add("the masks hold no value over 18, so they are read as train ids")
        return StreetSet("gta5", expected, masks, _TRAIN_IDS)
    return StreetSet("gta5", expected, masks, NAME_BY_LABEL_ID)


def _has_label_id_palette(path: Path) -> bool:
    with open_image(path) as image:
        palette = image.getpalette() if image.mode == "P" else None
    return (palette or [])[3 * _ROAD_ID : 3 * _ROAD_ID + 3] == _ROAD_COLOUR


def _originals(masks: list[Path]) -> list[Path]:
    """Leaves out the copies that other code bases' converters write beside the masks."""
    return [path for path in masks if not path.stem.endswith("_labelTrainIds")]
