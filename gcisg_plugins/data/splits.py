"""Which photographs of a folder belong to the training and validation splits."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

from gcisg_plugins.data import naming
from gcisg_plugins.data.datasets import Split
from gcisg_plugins.data.files import read_text, read_yolo_yaml
from gcisg_plugins.data.folder import IMAGE_SUFFIXES, Folder
from gcisg_plugins.errors import DataError

_LIST_NAME = re.compile(
    r"(autosplit_)?(train(ing|val)?|val(id|idation)?|test(ing)?)", re.IGNORECASE
)


def select_photos(
    folder: Folder, photos: Sequence[Path], split: Split | None, list_folder: str = "Main"
) -> list[Path]:
    """The photographs in `split`, going by folder names or else by lists such as `val.txt`."""
    if split is None:
        return list(photos)
    splits = photo_splits(folder, photos, list_folder)
    if not has_splits(splits) and len(set(splits.values())) > 1:
        folder.problems.add("only one split is marked, so the whole folder is read")
    return select(folder, splits, split)


def photo_splits(
    folder: Folder, photos: Sequence[Path], list_folder: str = "Main"
) -> dict[Path, str | None]:
    """Each photograph's split: by folder names, else by lists, else by a YOLO `data.yaml`."""
    by_folder = {path: naming.split_in_folders(folder.folders_of(path)) for path in photos}
    if has_splits(by_folder):
        return by_folder
    by_list = _splits_from_lists(folder, photos, list_folder)
    if has_splits(by_list):
        return by_list
    by_yaml = _splits_from_yaml(folder, photos)
    if has_splits(by_yaml):
        return by_yaml
    return by_list if any(by_list.values()) and not any(by_folder.values()) else by_folder


def has_splits(splits: Mapping[Path, str | None]) -> bool:
    """A lone `train/` is no split: it is a wrapper, or a class."""
    return len(set(splits.values()) - {None}) > 1


def select(folder: Folder, splits: Mapping[Path, str | None], split: Split | None) -> list[Path]:
    """The files in `split`, given each file's own. `test` stands in for a missing `val`."""
    present = set(splits.values())
    if split is None:
        return list(splits)
    if not has_splits(splits):
        if len(present) == 1 and present.isdisjoint({split, None}):
            folder.problems.add(f"no {split} split, so the {present.pop()} split is read")
        return list(splits)
    wanted: str = split
    if split not in present:
        if split == "train":
            raise DataError(
                f"{folder.root} has val and test splits but no train split; "
                "to train on one of them, give that split's own folder."
            )
        wanted = "test"
        folder.problems.add("no val split, so the test split is read")
    for path, own in splits.items():
        if own is None:
            folder.problems.add("files in no split skipped", path)
    return [path for path, own in splits.items() if own == wanted]


def is_split_list(path: Path) -> bool:
    return _LIST_NAME.fullmatch(path.stem) is not None


def _splits_from_lists(
    folder: Folder, photos: Sequence[Path], list_folder: str
) -> dict[Path, str | None]:
    lists = [path for path in folder.files(".txt") if is_split_list(path)]
    # VOC keeps one set of lists per task.
    lists = [path for path in lists if path.parent.name == list_folder] or lists
    listed: dict[tuple[str, str], str] = {}
    # An image in two lists stays out of training; `trainval` only adds what no other list has.
    precedence = {"val": 0, "test": 1, "train": 2, None: 3}
    for path in sorted(lists, key=lambda path: precedence[naming.split_in_file_name(path.stem)]):
        split = naming.split_in_file_name(path.stem) or "train"
        for line in read_text(path).splitlines():
            for key in _listed_keys(line.strip()):
                listed.setdefault(key, split)
    return {
        path: listed.get((path.parts[-2], path.stem)) or listed.get(("", path.stem))
        for path in (photos if listed else ())
    }


def _splits_from_yaml(folder: Folder, photos: Sequence[Path]) -> dict[Path, str | None]:
    declared: dict[str, str] = {}
    for path in folder.files(".yaml", ".yml"):
        document = read_yolo_yaml(path)
        for split in ("train", "test", "val"):
            entries = document.get(split) or []
            for entry in entries if isinstance(entries, list) else [entries]:
                names = PureWindowsPath(str(entry)).parts
                # Only its own name: the rest of the path is often another machine's.
                for name in [name for name in names if not naming.holds_photos(name)][-1:]:
                    declared[name] = split
    return {
        path: next((declared[name] for name in folder.folders_of(path) if name in declared), None)
        for path in (photos if declared else ())
    }


def _listed_keys(line: str) -> list[tuple[str, str]]:
    """(folder name, stem) and ("", stem)."""
    # A line is a bare stem, a path with either kind of slash, or a path and then its label.
    suffixes = "|".join(map(re.escape, IMAGE_SUFFIXES))
    path = PureWindowsPath(re.sub(rf"({suffixes})(\s.*)?$", "", line, flags=re.IGNORECASE))
    return [(path.parent.name, path.name), ("", path.name)] if line else []
