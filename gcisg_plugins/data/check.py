"""The full check of a folder: every split, with every image and mask decoded."""

from collections import Counter
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from gcisg_plugins.data.classes import ClassSpec
from gcisg_plugins.data.datasets import (
    ClassificationSample,
    Dataset,
    DetectionSample,
    SegmentationSample,
    SegmentationSet,
    Task,
)
from gcisg_plugins.data.files import read_each
from gcisg_plugins.data.folder import Folder
from gcisg_plugins.data.images import load_image
from gcisg_plugins.data.problems import Problem, ProblemLog
from gcisg_plugins.data.readers import detect_task, read_folder
from gcisg_plugins.errors import DataError

Sample = DetectionSample | SegmentationSample | ClassificationSample | Path


@dataclass
class CheckReport:
    root: Path
    task: Task | Literal["unlabelled"] = "unlabelled"
    layout: str = "unknown"
    classes: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    """Per class: boxes (crowd regions left out), pixels or images."""
    problems: list[Problem] = field(default_factory=list)
    error: str | None = None
    """Why the folder cannot be used; also the last of `problems`."""
    samples: list[Sample] = field(default_factory=list, repr=False)
    """Those that decode."""
    dataset: Dataset | None = field(default=None, repr=False)

    @property
    def images(self) -> int:
        return len(self.samples)

    @property
    def usable(self) -> bool:
        return self.error is None

    def to_dict(self) -> dict[str, Any]:
        keys = ("task", "layout", "usable", "error", "images", "classes", "counts")
        return {
            "root": str(self.root),
            **{key: getattr(self, key) for key in keys},
            "problems": [asdict(problem) for problem in self.problems],
        }


def check_dataset(
    root: Path | str,
    classes: ClassSpec = (),
    ignore: Collection[int] = (),
    task: Task | None = None,
) -> CheckReport:
    """Report on a folder. A fault in the data goes into the report and is not raised."""
    report = CheckReport(Path(root).absolute())
    problems = ProblemLog(report.root)
    try:
        folder = Folder(root)
        problems = folder.problems
        _check(report, folder, task or detect_task(folder), classes, ignore)
    except DataError as error:
        report.error = str(error)
        problems.add(report.error)
    report.problems = list(problems)
    return report


def _check(
    report: CheckReport, folder: Folder, task: Task | None, spec: ClassSpec, ignore: Collection[int]
) -> None:
    samples: list[Sample]
    if task is None:
        report.layout, samples = "images", list(folder.photos)
        _log_foreign_labels(folder)
    else:
        report.task = task
        report.dataset = read_folder(folder, None, task, spec, ignore)
        if report.dataset is None:
            raise DataError(f"{folder.root} has no labels for {task}.")
        report.layout, report.classes = report.dataset.layout, report.dataset.classes
        samples = list(report.dataset.samples)

    totals: Counter[int] = Counter()
    outcomes = read_each(lambda sample: _decode_and_count(sample, report.dataset), samples)
    for sample, counts in zip(samples, outcomes, strict=True):
        if isinstance(counts, DataError):
            folder.problems.add("damaged files (remove or replace them)", counts)
            continue
        report.samples.append(sample)
        totals.update(counts)
        if isinstance(sample, SegmentationSample) and not counts:
            folder.problems.add("masks in which every pixel is ignored", sample.mask)
    report.counts = {name: totals[label] for label, name in enumerate(report.classes)}
    if not report.samples:
        raise folder.nothing_usable("JPEG, PNG, BMP, TIFF or WebP files")
    if task and not totals:
        raise DataError(f"{folder.root} has no label of any of its classes.")


def _decode_and_count(sample: Sample, dataset: Dataset | None) -> dict[int, int]:
    load_image(sample if isinstance(sample, Path) else sample.image)
    if isinstance(sample, DetectionSample):
        return Counter(box.label for box in sample.objects if not box.crowd)
    if isinstance(sample, ClassificationSample):
        return {sample.label: 1}
    if isinstance(sample, SegmentationSample) and isinstance(dataset, SegmentationSet):
        return dataset.load_mask.areas(sample.mask)
    return {}


def _log_foreign_labels(folder: Folder) -> None:
    """A folder that seems unlabelled may hold LabelMe, CVAT or CSV labels."""
    for path in folder.files(".json", ".xml", ".csv"):
        folder.problems.add("files that are not COCO, VOC or YOLO labels, not read", path)
