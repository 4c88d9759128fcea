"""Decoding photographs the way a viewer shows them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from gcisg_plugins.data.datasets import ImageRef
from gcisg_plugins.data.files import reading

MAX_IMAGE_PIXELS = 160_000_000

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")
_ENDING_BY_FORMAT = {"JPEG": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def load_image(ref: ImageRef) -> np.ndarray:
    """Return the upright image as RGB uint8, height x width x 3. Alpha is dropped."""
    if isinstance(ref, np.ndarray):
        return _as_rgb(ref)
    with open_image(Path(ref)) as stored:
        image = upright(stored)
        if image.mode == "F":
            raise ValueError("its pixels are floating point; save it with 8 or 16 bits")
        if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
            return _as_rgb((np.asarray(image) >> 8).astype(np.uint8))
        image.info.pop("transparency", None)
        return np.array(image.convert("RGB"))


def image_size(path: Path) -> tuple[int, int]:
    """Width and height of the upright image. Decodes only a file that looks cut short."""
    with open_image(path) as image:
        size = (image.height, image.width) if is_sideways(image) else image.size
        if ending := _ENDING_BY_FORMAT.get(image.format or ""):
            with path.open("rb", buffering=0) as file:
                file.seek(-len(ending), os.SEEK_END)
                if file.read() != ending:
                    image.load()  # it may be whole all the same: phones append data
        return size


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open without decoding. A failure to decode inside the block becomes a `DataError`."""
    too_large = ValueError(f"it is over the limit of {MAX_IMAGE_PIXELS:,} pixels")
    with reading(path, max_bytes=None):
        try:
            image = Image.open(path, formats=_FORMATS)
        except UnidentifiedImageError:
            raise ValueError("it is not a JPEG, PNG, BMP, TIFF, WebP or PPM image") from None
        except Image.DecompressionBombError:
            raise too_large from None
        with image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise too_large
            yield image


def upright(image: Image.Image) -> Image.Image:
    transpose = _TRANSPOSE_BY_ORIENTATION.get(_orientation(image))
    return image if transpose is None else image.transpose(transpose)


def is_sideways(image: Image.Image) -> bool:
    """Whether turning the image upright swaps its width and height."""
    return _orientation(image) in (5, 6, 7, 8)


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns these itself
        return 1
    try:
        # The base method, because the PNG plugin's own decodes the whole file first.
        return Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    except SyntaxError:  # viewers show an image with damaged EXIF as it is stored
        return 1


def _as_rgb(pixels: np.ndarray) -> np.ndarray:
    return np.array(np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3)), order="C")
