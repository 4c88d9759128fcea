"""Decoding mask files into class indices, and pairing them into a `SegmentationSet`."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from gcisg_plugins.data.class_tables import Colour
from gcisg_plugins.data.datasets import IGNORE, SegmentationSample, Split
from gcisg_plugins.data.folder import Folder
from gcisg_plugins.data.images import image_size, open_image, upright
from gcisg_plugins.data.pairing import labelled_only, pair_labels
from gcisg_plugins.errors import DataError

Decoder = Callable[[Path], np.ndarray]
FIRST_COLOUR_CODE = 1 << 24
"""Colours are packed into integers from here up, clear of every index."""


@dataclass(frozen=True)
class MaskLoader:
    """Reads a mask file as uint8 class indices. Values without a label become `IGNORE`."""

    decode: Decoder
    labels: Mapping[int, int]

    def __call__(self, path: Path | str) -> np.ndarray:
        values = self.decode(Path(path))
        if values.dtype == np.uint8:
            return self._look_up(range(256))[values]
        present = distinct_values(values)
        return self._look_up(present)[np.searchsorted(present, values)]

    def areas(self, path: Path) -> Counter[int]:
        """The pixels of each class in a mask."""
        pixels: Counter[int] = Counter()
        for value, area in value_areas(self.decode, path).items():
            pixels[self.labels.get(value, IGNORE)] += area
        del pixels[IGNORE]
        return pixels

    def _look_up(self, values: Sequence[int]) -> np.ndarray:
        return np.array([self.labels.get(value, IGNORE) for value in values], np.uint8)


def read_indices(path: Path) -> np.ndarray:
    """The values of a grey or palette mask."""
    with open_image(path) as stored:
        if stored.format == "JPEG":
            raise ValueError("JPEG compression changes a mask's values; save masks as PNG")
        values = np.asarray(upright(stored))
        if values.ndim == 2:
            return values.astype(np.uint8) if values.dtype == bool else values
        if values.shape[2] >= 3 and (values[..., :1] != values[..., 1:3]).any():
            raise ValueError(
                "it is a colour mask, which needs a colour table such as a classes.csv with the "
                "columns name,r,g,b"
            )
        return values[..., 0]


def read_colours(path: Path) -> np.ndarray:
    """The colour codes of an RGB or palette mask; the plain values of a grey one."""
    with open_image(path) as stored:
        if stored.format == "JPEG" or stored.mode not in ("P", "RGB", "RGBA"):
            return read_indices(path)
        image = upright(stored)
        image.info.pop("transparency", None)
        return np.asarray(image.convert("RGBX")).view("<u4")[..., 0] & 0xFFFFFF | FIRST_COLOUR_CODE


def colour_code(colour: Colour) -> int:
    return int.from_bytes(bytes(colour), "little") | FIRST_COLOUR_CODE


def read_red_channel(path: Path) -> np.ndarray:
    """The first channel of a 16-bit RGB PNG, which Pillow would cut to its high byte."""
    import cv2

    with open_image(path):
        pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        if pixels is None:
            raise ValueError("the PNG is damaged")
        return pixels if pixels.ndim == 2 else pixels[..., 2]


def _count_values(values: np.ndarray) -> dict[int, int]:
    # Masks are mostly long runs, so keeping each run's first pixel leaves little to sort.
    flat = values.ravel()
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    present, which = np.unique(flat[starts], return_inverse=True)
    areas = np.bincount(which, np.diff(starts, append=len(flat)))
    return {int(value): int(area) for value, area in zip(present, areas, strict=True)}


def distinct_values(values: np.ndarray) -> list[int]:
    return list(_count_values(values))


@lru_cache(maxsize=2**17)
def _remembered_areas(decode: Decoder, path: Path, version: tuple[int, ...]) -> dict[int, int]:
    return _count_values(decode(path))


def value_areas(decode: Decoder, path: Path) -> Mapping[int, int]:
    """The pixels of each stored value. Training asks three times, and decodes the file once."""
    status = path.stat()
    return _remembered_areas(decode, path, (status.st_ino, status.st_size, status.st_ctime_ns))


def pair_masks(
    folder: Folder,
    masks: Sequence[Path],
    split: Split | None,
    photos: Sequence[Path] | None = None,
) -> list[SegmentationSample]:
    """The pairs whose two headers are readable and state one size."""
    pairs = pair_labels(folder, masks, split, photos=photos, list_folder="Segmentation")
    samples = []
    for image, mask in labelled_only(folder, pairs):
        try:
            if image_size(image) == image_size(mask):
                samples.append(SegmentationSample(image, mask))
            else:
                folder.problems.add("images whose mask has another size skipped", image)
        except DataError as error:
            folder.problems.add("unreadable images skipped", error)
    return samples
