"""What the readers return."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeAlias, TypeVar

import numpy as np

from gcisg_plugins.data.problems import Problem, abridged

if TYPE_CHECKING:
    from gcisg_plugins.data.masks import MaskLoader

Task = Literal["detection", "segmentation", "classification"]
Split = Literal["train", "val"]
ImageRef: TypeAlias = Path | np.ndarray
Corners: TypeAlias = tuple[float, float, float, float]

IGNORE = 255
"""The mask value of pixels that belong to no class."""


@dataclass(slots=True)
class Box:
    label: int
    xyxy: Corners
    """Pixels of the upright image, from 0."""
    crowd: bool
    area: float
    segmentation: list[list[float]] | dict[str, Any] | None = None
    """COCO polygons or RLE."""


@dataclass(slots=True)
class DetectionSample:
    image: Path
    width: int
    height: int
    objects: list[Box]


@dataclass(slots=True)
class SegmentationSample:
    image: Path
    mask: Path


@dataclass(slots=True)
class ClassificationSample:
    image: ImageRef
    label: int


SampleT = TypeVar("SampleT")


@dataclass
class _LabelledSet(Generic[SampleT]):
    task: ClassVar[Task]
    layout: str
    root: Path
    classes: list[str]
    samples: list[SampleT] = field(repr=False)
    problems: list[Problem]

    def summary(self) -> str:
        """A few lines for a log."""
        lines = [
            f"{self.root}: {len(self.samples):,} images for {self.task} ({self.layout} layout)",
            f"classes ({len(self.classes)}): {abridged(self.classes)}",
            *map(str, self.problems),
        ]
        return "\n  ".join(lines)


@dataclass
class DetectionSet(_LabelledSet[DetectionSample]):
    task: ClassVar[Task] = "detection"


@dataclass
class SegmentationSet(_LabelledSet[SegmentationSample]):
    task: ClassVar[Task] = "segmentation"
    load_mask: "MaskLoader"
    """Reads a sample's mask as uint8 indices into `classes`, or `IGNORE`. Small and picklable."""


@dataclass
class ClassificationSet(_LabelledSet[ClassificationSample]):
    task: ClassVar[Task] = "classification"


Dataset: TypeAlias = DetectionSet | SegmentationSet | ClassificationSet
