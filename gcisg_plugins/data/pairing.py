"""Finding each photograph's label file by name, never by position."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path

from gcisg_plugins.data import naming
from gcisg_plugins.data.datasets import Split
from gcisg_plugins.data.folder import Folder
from gcisg_plugins.data.splits import select_photos
from gcisg_plugins.errors import DataError


def pair_labels(
    folder: Folder,
    labels: Sequence[Path],
    split: Split | None,
    *,
    photos: Sequence[Path] | None = None,
    list_folder: str = "Main",
) -> dict[Path, Path | None]:
    """Each photograph in `split` with its label file, or None. Logs labels with no photograph."""
    photos = folder.photos if photos is None else photos

    def split_of(path: Path) -> str | None:
        return naming.split_in_folders(folder.folders_of(path))

    def scene_of(path: Path) -> tuple[str | None, ...]:
        names = folder.folders_of(path)
        return (split_of(path), *(name for name in names if not naming.has_role(name)))

    pairs: dict[Path, Path] = {}
    # From the strictest key to the loosest, since renderers repeat `0001` in every scene.
    keys: list[Callable[[Path], Hashable]] = [
        lambda path: (path.parts[:-1], path.stem),
        lambda path: (scene_of(path), path.stem),
        lambda path: (scene_of(path), naming.shared_stem(path.stem)),
        lambda path: (split_of(path), naming.shared_stem(path.stem).casefold()),
    ]
    if not any(map(split_of, labels)):  # one folder of labels serves every split
        keys.append(lambda path: naming.shared_stem(path.stem).casefold())
    free_photos, free_labels = list(photos), list(labels)
    for key in keys:
        photos_by_key = _grouped(free_photos if free_labels else (), key)
        for name, group in _grouped(free_labels, key).items():
            if len(group) == len(photos_by_key.get(name, ())) == 1:
                pairs[photos_by_key[name][0]] = group[0]
        taken = set(pairs.values())
        free_photos = [path for path in free_photos if path not in pairs]
        free_labels = [path for path in free_labels if path not in taken]
    _refuse_rivals(_grouped(free_photos, keys[-1]), _grouped(free_labels, keys[-1]))

    selected = select_photos(folder, photos, split, list_folder)
    selected_splits = {None, *map(split_of, selected)}
    for path in free_labels:
        if split_of(path) in selected_splits:
            folder.problems.add("label files without an image skipped", path)
    return {photo: pairs.get(photo) for photo in selected}


def labelled_only(folder: Folder, pairs: dict[Path, Path | None]) -> list[tuple[Path, Path]]:
    for photo, label in pairs.items():
        if label is None:
            folder.problems.add("images without a label file skipped", photo)
    return [(photo, label) for photo, label in pairs.items() if label is not None]


def _refuse_rivals(photos: dict[Hashable, list[Path]], labels: dict[Hashable, list[Path]]) -> None:
    for name, group in labels.items():
        if name in photos:
            first, second, *_ = group if len(group) > 1 else photos[name]
            partner = photos[name][0] if len(group) > 1 else group[0]
            raise DataError(
                f"{partner} could belong to {first} or to {second}; remove or rename one of them."
            )


def _grouped(paths: Iterable[Path], key: Callable[[Path], Hashable]) -> dict[Hashable, list[Path]]:
    groups: dict[Hashable, list[Path]] = defaultdict(list)
    for path in paths:
        groups[key(path)].append(path)
    return groups
