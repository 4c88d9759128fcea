"""A set of images that is decoded as it is read, so that its size costs no memory."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from gcisg_plugins.data import ImageRef, Split, list_images, load_image
from gcisg_plugins.errors import DataError
from gcisg_plugins.training.progress import counted


class ImageSet:
    """Iterates over RGB arrays. It passes over unreadable files, and lists them in `unreadable`."""

    def __init__(self, references: Sequence[ImageRef], folder: Path | str = "") -> None:
        self.folder = Path(folder)
        self.unreadable: dict[str, str] = {}
        self._numbered = list(enumerate(references))

    @classmethod
    def open(cls, folder: Path | str, split: Split | None = "val") -> "ImageSet":
        return cls(list_images(folder, split), Path(folder).absolute())

    def sample(self, limit: int | None, seed: int = 0) -> "ImageSet":
        """A random subset, which starts with each smaller one of its seed; None keeps all."""
        subset = ImageSet((), self.folder)
        subset.unreadable = self.unreadable
        subset._numbered = random.Random(seed).sample(self._numbered, len(self))[:limit]
        return subset

    def named(self) -> Iterator[tuple[str, np.ndarray]]:
        for number, reference in counted(self._numbered, "measured"):
            name = self._name(number, reference)
            try:
                image = load_image(reference)
            except DataError as error:
                self.unreadable[name] = str(error)
            else:
                yield name, image

    def _name(self, number: int, reference: ImageRef) -> str:
        if isinstance(reference, np.ndarray):
            return f"image {number}"
        path = Path(reference)
        return (
            path.relative_to(self.folder).as_posix() if self.folder in path.parents else path.name
        )

    def __iter__(self) -> Iterator[np.ndarray]:
        return (image for _, image in self.named())

    def __len__(self) -> int:
        return len(self._numbered)
