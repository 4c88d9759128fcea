"""SVHN's .mat files and MNIST's idx files."""

import gzip
import math
import re
import struct
from pathlib import Path

import numpy as np

from gcisg_plugins.data.classes import ClassSpec, match_classes
from gcisg_plugins.data.datasets import ClassificationSample, ClassificationSet, ImageRef, Split
from gcisg_plugins.data.files import MAX_DATASET_FILE_BYTES, reading
from gcisg_plugins.data.folder import Folder
from gcisg_plugins.data.splits import select
from gcisg_plugins.errors import DataError

_IMAGE_FILE = re.compile(r"(train|test)_32x32\.mat|(train|t10k)-images[-.]idx3-ubyte(\.gz)?")
_IDX_UINT8 = b"\0\0\x08"


def digit_files(folder: Folder) -> dict[Path, str | None]:
    """The image files with their splits; both sets' test files serve as `val`."""
    files = [
        path
        for path in folder.files(".mat", ".gz", ".idx3-ubyte", "")
        if _IMAGE_FILE.fullmatch(path.name)
    ]
    if len({path.suffix == ".mat" for path in files}) > 1:
        raise DataError(f"{folder.root} holds both SVHN and MNIST; give the folder of one.")
    # One file per split: torchvision keeps each archive beside its unpacked copy.
    by_split = {"train" if path.name.startswith("train") else "val": path for path in files}
    return {by_split[split]: split for split in sorted(by_split)}


def list_digits(folder: Folder, split: Split | None) -> list[ImageRef]:
    return [image for path in select(folder, digit_files(folder), split) for image in _images(path)]


def read_digits(folder: Folder, split: Split | None, spec: ClassSpec) -> ClassificationSet:
    classes, labels = match_classes(folder, [str(digit) for digit in range(10)], spec)
    files = select(folder, digit_files(folder), split)
    samples = []
    for path in files:
        images, digits = _images(path), _digits(path)
        if len(images) != len(digits):
            raise DataError(f"{path} holds {len(images)} images, but {len(digits)} labels.")
        for image, name in zip(images, map(str, digits.tolist()), strict=True):
            if name in labels:
                samples.append(ClassificationSample(image, labels[name]))
            else:
                folder.problems.add(f"images of class {name!r} skipped", path)
    if not samples:
        raise folder.nothing_usable("images of the digits 0 to 9")
    layout = "svhn" if files[0].suffix == ".mat" else "mnist"
    return ClassificationSet(layout, folder.root, classes, samples, list(folder.problems))


def _images(path: Path) -> np.ndarray:
    if path.suffix != ".mat":
        return _read_idx(path, dimensions=3)
    pixels = _read_mat(path, "X")
    if pixels.dtype != np.uint8 or pixels.shape[2:3] != (3,):
        raise DataError(f"X in {path} is not uint8 with the shape 32 x 32 x 3 x images.")
    return np.ascontiguousarray(np.moveaxis(pixels.reshape(*pixels.shape[:3], -1), 3, 0))


def _digits(path: Path) -> np.ndarray:
    if path.suffix == ".mat":
        digits = _read_mat(path, "y").ravel().astype(int)
        return np.where(digits == 10, 0, digits)
    name = path.name.replace("images", "labels").replace("idx3", "idx1").removesuffix(".gz")
    unpacked = path.with_name(name)
    return _read_idx(unpacked if unpacked.exists() else path.with_name(f"{name}.gz"), dimensions=1)


def _read_mat(path: Path, variable: str) -> np.ndarray:
    from scipy.io.matlab import MatReadError, loadmat

    with reading(path, MAX_DATASET_FILE_BYTES):
        try:
            return np.asarray(loadmat(path, variable_names=[variable])[variable])
        except (MatReadError, NotImplementedError) as error:
            raise ValueError(error) from error


def _read_idx(path: Path, dimensions: int) -> np.ndarray:
    with (
        reading(path, MAX_DATASET_FILE_BYTES),
        gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file,
    ):
        header = file.read(4 + 4 * dimensions)
        if header[:4] != _IDX_UINT8 + bytes([dimensions]) or len(header) < 4 + 4 * dimensions:
            raise ValueError("it is not an idx file of the kind that its name says")
        shape = struct.unpack(f">{dimensions}I", header[4:])
        size = math.prod(shape)
        if size > MAX_DATASET_FILE_BYTES:
            raise ValueError(f"its contents are over the limit of {MAX_DATASET_FILE_BYTES:,} bytes")
        contents = file.read(size)
        if len(contents) < size:
            raise ValueError("it is cut short")
        return np.frombuffer(contents, np.uint8).reshape(shape)
