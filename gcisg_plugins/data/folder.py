"""One listing of a data folder, shared by layout detection and the readers."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from gcisg_plugins.data import naming
from gcisg_plugins.data.files import reading
from gcisg_plugins.data.problems import ProblemLog
from gcisg_plugins.errors import DataError

IMAGE_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".bmp",
    ".tif",
    ".tiff",
    ".webp",
    ".ppm",
    ".pgm",
)
_UNSUPPORTED_SUFFIXES = (".heic", ".heif", ".avif", ".gif", ".exr", ".dng", ".cr2", ".nef", ".arw")
_SYSTEM_NAMES = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}


class Folder:
    """The files under `root`, in sorted order. Making one opens none of them."""

    def __init__(self, root: Path | str) -> None:
        # Not resolve(): a link's own name may say what the data is.
        self.root = Path(os.path.normpath(Path(root).expanduser().absolute()))
        if not self.root.is_dir():
            reason = "is a file, not a folder" if self.root.exists() else "does not exist"
            raise DataError(f"{self.root} {reason}.")
        self.problems = ProblemLog(self.root)
        self._depth = len(self.root.parts)
        self._by_suffix: dict[str, list[Path]] = defaultdict(list)
        for path in _walk(self.root, frozenset()):
            self._by_suffix[path.suffix.lower()].append(path)
        for path in self.files(*_UNSUPPORTED_SUFFIXES):
            self.problems.add(f"{path.suffix.lower()} images skipped (save as JPEG or PNG)", path)

    def files(self, *suffixes: str) -> list[Path]:
        found = (path for suffix in suffixes for path in self._by_suffix.get(suffix, ()))
        return sorted(found, key=lambda path: path.parts)

    def folders_of(self, path: Path) -> tuple[str, ...]:
        """The names of the folders between the root and a file."""
        return path.parts[self._depth : -1]

    @property
    def photos(self) -> list[Path]:
        return self._photos_and_masks[0]

    @property
    def masks(self) -> list[Path]:
        return self._photos_and_masks[1]

    def nothing_usable(self, expected: str) -> DataError:
        causes = f" ({self.problems})" if any(self.problems) else ""
        return DataError(f"{self.root} has no usable images{causes}; expected {expected}.")

    @cached_property
    def _photos_and_masks(self) -> tuple[list[Path], list[Path]]:
        pictures = self.files(*IMAGE_SUFFIXES)
        places = {self.folders_of(path) for path in pictures}
        label_places = set(filter(_is_label_place, places))
        photo_places = {place for place in places if any(map(naming.holds_photos, place))}
        byproduct_places = set(filter(naming.holds_byproducts, places))
        photos: list[Path] = []
        masks: list[Path] = []
        for path in pictures:
            place = self.folders_of(path)
            if place in photo_places and _is_jpeg(path):
                photos.append(path)  # `images/mask/a.jpg` shows a face mask
            elif place not in byproduct_places:
                (masks if place in label_places else photos).append(path)
        # `a_mask.png` beside `a.jpg` is a mask, but `wine_label.png` on its own is not.
        named = {p for p in photos if naming.MASK_ENDING.search(p.stem) and not _is_jpeg(p)}
        others = [path for path in photos if path not in named]
        if _have_common_stem(others, named):
            photos, masks = others, masks + sorted(named)
        # Without a sign of images beside masks, `mask/` or `depth/` is just a class or an album.
        if photos and (photo_places or _have_common_stem(photos, masks)):
            return photos, masks
        return pictures, []


def _have_common_stem(photos: list[Path], masks: Iterable[Path]) -> bool:
    stems = {naming.shared_stem(path.stem) for path in masks if not _is_jpeg(path)}
    return bool(stems) and any(naming.shared_stem(path.stem) in stems for path in photos)


def _is_label_place(names: Sequence[str]) -> bool:
    # The innermost role wins: BDD100K has `seg/images/`.
    roles = [name for name in names if naming.holds_labels(name) or naming.holds_photos(name)]
    return bool(roles) and naming.holds_labels(roles[-1])


def _is_jpeg(path: Path) -> bool:
    return path.suffix.lower() in (".jpg", ".jpeg", ".jfif")


def _walk(directory: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    real = directory.resolve()
    if real in ancestors:  # a link back up the tree
        return
    with reading(directory, max_bytes=None), os.scandir(directory) as listing:
        entries = [(entry.name, entry.is_dir()) for entry in listing]
    for name, is_dir in entries:
        if name.startswith(".") or name in _SYSTEM_NAMES:
            continue
        if is_dir:
            yield from _walk(directory / name, ancestors | {real})
        else:
            yield directory / name
