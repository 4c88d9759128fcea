"""One folder of images per class, as in VisDA-17 and Office-31."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from gcisg_plugins.data import naming
from gcisg_plugins.data.classes import ClassSpec, match_classes
from gcisg_plugins.data.datasets import ClassificationSample, ClassificationSet, Split
from gcisg_plugins.data.folder import Folder
from gcisg_plugins.data.images import image_size
from gcisg_plugins.data.problems import abridged
from gcisg_plugins.data.splits import has_splits, photo_splits, select
from gcisg_plugins.errors import DataError

EXPECTED = "one folder of images for each of at least two classes"
# VisDA-17's test shards, and the folders that cameras make.
_NOT_A_CLASS = re.compile(r"trunk\d+|DCIM|[1-9]\d\d(?=.*[A-Z])[A-Z\d_]{5}")


def is_class_folders(folder: Folder) -> bool:
    places = _class_places(folder, photo_splits(folder, folder.photos))
    return not folder.masks and len({place[0] for place in places.values() if place}) > 1


def read_class_folders(folder: Folder, split: Split | None, spec: ClassSpec) -> ClassificationSet:
    splits = photo_splits(folder, folder.photos)
    places = _class_places(folder, splits)
    _refuse_domains(folder, set(places.values()))
    named = []
    for photo in select(folder, splits, split):
        if not places[photo]:
            folder.problems.add("images in no class folder skipped", photo)
            continue
        try:
            image_size(photo)
            named.append((photo, places[photo][0]))
        except DataError as error:
            folder.problems.add("unreadable images skipped", error)
    names = sorted({name for _, name in named})
    if len(names) < (1 if spec else 2):
        raise folder.nothing_usable(EXPECTED + (f", not only {names[0]}" if names else ""))
    classes, labels = match_classes(folder, names, spec)
    samples = []
    for photo, name in named:
        if name in labels:
            samples.append(ClassificationSample(photo, labels[name]))
        else:
            folder.problems.add(f"images of class {name!r} skipped", photo)
    return ClassificationSet("class-folders", folder.root, classes, samples, list(folder.problems))


def _class_places(folder: Folder, splits: dict[Path, str | None]) -> dict[Path, tuple[str, ...]]:
    """Each photograph's folders from its class down; empty if it is in no class."""
    split_folders = has_splits(splits) and has_splits(
        {path: naming.split_in_folders(folder.folders_of(path)) for path in splits}
    )
    places = {
        names: _without_roles(names, split_folders) for names in set(map(folder.folders_of, splits))
    }
    filled = {place for place in places.values() if place}
    levels = takewhile(lambda names: len(set(names)) == 1, zip(*filled, strict=False))
    wrappers = len(list(levels)) - (len(filled) == 1)  # a lone class is no wrapper
    return {path: places[folder.folders_of(path)][wrappers:] for path in splits}


def _without_roles(names: Sequence[str], split_folders: bool) -> tuple[str, ...]:
    kept = []
    for name in names:
        if split_folders and naming.split_in_folders([name]):
            split_folders = False  # a deeper `train` is a class
        elif not (naming.holds_photos(name) or _NOT_A_CLASS.fullmatch(name)):
            kept.append(name)
    return tuple(kept)


def _refuse_domains(folder: Folder, places: set[tuple[str, ...]]) -> None:
    """`amazon/mug` beside `webcam/mug` does not say which level holds the classes."""
    nested = {place[:2] for place in places if len(place) > 1}
    outer = sorted({place[0] for place in nested})
    if len({place[1] for place in nested}) < len(nested) and len(nested) > len(outer):
        raise DataError(
            f"{folder.root} holds several folders ({abridged(outer, 5)}) with the same subfolders, "
            "so its classes are ambiguous; give the one folder whose subfolders are the classes."
        )
