"""COCO instance JSON: one file, one per split, or one inside each split's folder."""

import json
import mmap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from gcisg_plugins.data import naming
from gcisg_plugins.data.boxes import Annotation, NamedBox, build_detection_set
from gcisg_plugins.data.classes import ClassSpec, class_name
from gcisg_plugins.data.datasets import DetectionSet, Split
from gcisg_plugins.data.files import MAX_DATASET_FILE_BYTES, reading
from gcisg_plugins.data.folder import Folder
from gcisg_plugins.data.splits import has_splits, select, select_photos
from gcisg_plugins.errors import DataError

EXPECTED = "a COCO JSON file, and the images that its file_name fields name"
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")


def is_coco(folder: Folder) -> bool:
    return any(map(_looks_like_coco, json_splits(folder)))


def json_splits(folder: Folder) -> dict[Path, str | None]:
    """The JSON files that may describe a whole set, with their splits. None is opened."""
    files = folder.files(".json")
    stems = {naming.shared_stem(photo.stem) for photo in folder.photos} if files else set()
    return {
        path: naming.split_in_folders(folder.folders_of(path))
        or naming.split_in_file_name(path.stem)
        for path in files
        if naming.shared_stem(path.stem) not in stems and not path.name.startswith(_OTHER_TASKS)
    }


def read_coco(folder: Folder, split: Split | None, spec: ClassSpec) -> DetectionSet:
    splits = {path: own for path, own in json_splits(folder).items() if _looks_like_coco(path)}
    locator = _PhotoLocator(folder)
    names: list[str] = []
    annotations: list[Annotation] = []
    described_by: dict[Path, Path] = {}
    for path in select(folder, splits, split):
        with reading(path, MAX_DATASET_FILE_BYTES):
            document = json.loads(path.read_text(encoding="utf-8-sig"))
            names += _class_names(document)
            for annotation in _annotations(folder, path, splits[path], document, locator):
                earlier = described_by.get(annotation.image)
                if earlier is None:
                    described_by[annotation.image] = path
                    annotations.append(annotation)
                elif splits[earlier] != splits[path] and has_splits(splits):
                    folder.problems.add("images in more than one split", annotation.image)
                else:
                    where = f"twice in {path}" if earlier == path else f"in {earlier} and {path}"
                    raise DataError(f"{annotation.image} is listed {where}; keep only one.")
    if has_splits(splits):
        wanted = set(folder.photos if split is None else described_by)
    else:  # one file for all: the images' folders may still form splits
        wanted = set(select_photos(folder, folder.photos, split))
        annotations = [each for each in annotations if each.image in wanted]
    for photo in folder.photos:
        if photo in wanted and photo not in described_by:
            folder.problems.add("images that no JSON file lists skipped", photo)
    return build_detection_set(folder, "coco", EXPECTED, annotations, spec, names)


class _PhotoLocator:
    """Finds a `file_name`, which may be relative to anything or come from another machine."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_folder_and_stem: dict[tuple[str, str], list[Path]] = defaultdict(list)
        for photo in folder.photos:
            self._by_stem[photo.stem.casefold()].append(photo)
            self._by_folder_and_stem[photo.parts[-2], photo.stem].append(photo)
        self._photos = set(folder.photos)

    def find(self, file_name: str, source: Path, split: str | None) -> Path | None:
        named = PureWindowsPath(file_name)
        for base in (source.parent, source.parent / "images"):
            if (photo := base.joinpath(*named.parts)) in self._photos:
                return photo
        candidates = self._by_folder_and_stem.get((named.parent.name, named.stem))
        candidates = candidates or self._by_stem.get(named.stem.casefold(), [])
        if len(candidates) < 2:
            return next(iter(candidates), None)

        def closeness(photo: Path) -> tuple[int, bool, int, bool]:
            return (
                _shared_length(photo.parts[-2::-1], named.parts[-2::-1]),
                naming.split_in_folders(self._folder.folders_of(photo)) == split,
                _shared_length(photo.parts, source.parts),
                photo.name == named.name,
            )

        best, second, *_ = sorted(candidates, key=closeness, reverse=True)
        if closeness(best) == closeness(second):
            raise DataError(f"{source} names {file_name}, which could be {best} or {second}.")
        return best


def _shared_length(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    same = [a == b for a, b in zip(first, second, strict=False)]
    return [*same, False].index(False)


def _looks_like_coco(path: Path) -> bool:
    # Searched, not parsed: the other split's file may be hundreds of megabytes.
    with reading(path, MAX_DATASET_FILE_BYTES), path.open("rb") as file:
        if path.stat().st_size == 0:
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            return text.find(b'"images"') >= 0 and text.find(b'"file_name"') >= 0


def _class_names(document: dict[str, Any]) -> list[str]:
    categories = sorted(document["categories"], key=lambda category: _id(category["id"]))
    used = {_id(entry["category_id"]) for entry in document["annotations"]}
    parents = {category.get("supercategory") for category in categories}
    # Roboflow adds the project's name as a category without boxes, the parent of the real ones.
    return [
        class_name(category["name"])
        for category in categories
        if _id(category["id"]) in used
        or not (category["name"] in parents and category.get("supercategory") == "none")
    ]


def _annotations(
    folder: Folder, path: Path, split: str | None, document: dict[str, Any], locator: _PhotoLocator
) -> Iterator[Annotation]:
    names = {_id(entry["id"]): class_name(entry["name"]) for entry in document["categories"]}
    boxes: dict[object, list[NamedBox]] = {_id(image["id"]): [] for image in document["images"]}
    if len(boxes) < len(document["images"]) or len(names) < len(document["categories"]):
        raise ValueError("two images or two categories have the same id")
    for entry in document["annotations"]:
        image_id, category_id = _id(entry["image_id"]), _id(entry["category_id"])
        if image_id not in boxes or category_id not in names:
            folder.problems.add("boxes with an unknown image_id or category_id dropped", path)
        elif box := _box(entry, names[category_id]):
            boxes[image_id].append(box)
        else:
            folder.problems.add("annotations without a bbox or a polygon dropped", path)
    for image in document["images"]:
        if photo := locator.find(image["file_name"], path, split):
            width, height = (int(float(image.get(key) or 0)) for key in ("width", "height"))
            yield Annotation(photo, boxes[_id(image["id"])], (width, height))
        else:
            folder.problems.add("listed images that are missing skipped", Path(image["file_name"]))


def _box(entry: dict[str, Any], name: str) -> NamedBox | None:
    outline = entry.get("segmentation")
    if isinstance(outline, list):
        polygons = outline if outline and isinstance(outline[0], list) else [outline]
        outline = [polygon for polygon in polygons if len(polygon) >= 6 and len(polygon) % 2 == 0]
    if bbox := entry.get("bbox"):
        if len(bbox) != 4:
            raise ValueError(f"the bbox {bbox} is not [x, y, width, height]")
        x, y, width, height = map(float, bbox)
        xyxy = (x, y, x + width, y + height)
    elif outline and isinstance(outline, list):
        xs, ys = ([value for polygon in outline for value in polygon[i::2]] for i in (0, 1))
        xyxy = (min(xs), min(ys), max(xs), max(ys))
    else:
        return None
    crowd = bool(int(entry.get("iscrowd") or 0))
    return NamedBox(name, xyxy, crowd, float(entry.get("area") or 0), outline or None)


def _id(value: int | float | str) -> tuple[int, str]:
    """Makes 7, 7.0 and "7" one id, and sorts whole numbers by size."""
    text = str(value).removesuffix(".0")
    return len(text), text
