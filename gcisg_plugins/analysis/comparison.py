"""Gather what can be known about several runs, one model in memory at a time."""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from gcisg_plugins.analysis.alignment import (
    BIN_EDGES,
    LayerHistograms,
    alpha_by_depth,
    feature_histograms,
)
from gcisg_plugins.analysis.images import ImageSet
from gcisg_plugins.analysis.measures import label_free_measures
from gcisg_plugins.analysis.pictures import (
    Picture,
    plain_picture,
    prediction_picture,
    saliency_picture,
)
from gcisg_plugins.analysis.saliency import grad_cam
from gcisg_plugins.data import Split
from gcisg_plugins.errors import DataError, UserError
from gcisg_plugins.training.runs import Run, Scores
from gcisg_plugins.training.trained import TrainedModel

FORMAT = 1
FORMAT_KEY = "gcisg_report"


@dataclass(frozen=True)
class Options:
    """A count of None means the whole set."""

    data: Path | None = None
    images: int | None = 200
    histogram_images: int | None = None
    examples: int = 6
    seed: int = 0


@dataclass
class Findings:
    """One run's part of the report."""

    name: str
    run: Run
    scores: dict[str, Scores] = field(default_factory=dict)
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    match_rate: float | None = None
    match_count: int = 0
    cka: dict[str, list[float | None]] | None = None
    alpha: dict[str, float] = field(default_factory=dict)
    histograms: list[LayerHistograms] = field(default_factory=list)
    predictions: list[Picture] = field(default_factory=list)
    grad_cams: list[Picture] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)

    def numbers(self) -> dict[str, Any]:
        measured = ("scores", "curves", "match_rate", "match_count", "cka", "alpha", "missing")
        return {
            "name": self.name,
            "folder": str(self.run.folder),
            **{key: getattr(self.run, key) for key in ("config", "steps", "seed", "classes")},
            **{key: getattr(self, key) for key in measured},
            "histograms": {
                each.layer: {
                    "channels": each.channels,
                    "overlap": each.overlap,
                    "source": each.source.tolist(),
                    "target": each.target.tolist(),
                }
                for each in self.histograms
            },
        }


@contextmanager
def _optional(part: str, missing: list[str]) -> Iterator[None]:
    try:
        yield
    except (UserError, OSError) as error:
        missing.append(f"No {part}: {error}")


def distinct_names(folders: Sequence[Path]) -> list[str]:
    """The shortest ending of each path that no other has."""
    endings = Counter(path.parts[start:] for path in folders for start in range(len(path.parts)))

    def name(parts: tuple[str, ...]) -> str:
        own = (parts[-n:] for n in range(1, len(parts)) if endings[parts[-n:]] == 1)
        return str(Path(*next(own, parts)))

    return [name(path.parts) for path in folders]


def _read_curves(run: Run) -> dict[str, list[tuple[int, float]]]:
    curves = defaultdict(list)
    for line in run.curves_file.read_bytes().splitlines():
        with suppress(ValueError, KeyError):  # a stopped run may leave half a line
            losses = json.loads(line)
            step = losses.pop("step")
            for name, value in losses.items():
                if np.isfinite(value):
                    curves[name].append((step, value))
    return dict(curves)


def _stored_scores(run: Run) -> dict[str, Scores]:
    try:
        return dict(json.loads(run.scores_file.read_bytes()))
    except (OSError, ValueError, TypeError):  # the model can score the sets again
        return {}


def _readable(folder: Path | str, split: Split) -> ImageSet:
    images = ImageSet.open(folder, split)
    if next(iter(images), None) is None:
        raise DataError(f"No image in {folder} could be read.")
    return images


def _unreadable_note(images: ImageSet) -> list[str]:
    if not images.unreadable:
        return []
    first = next(iter(images.unreadable.values()))
    return [f"Unreadable images in {images.folder}: {len(images.unreadable):,}. First: {first}"]


class Comparison:
    """Measures runs of one task on the same real images. `load` gives a run folder's model."""

    def __init__(
        self,
        runs: Sequence[Run],
        load: Callable[[Path], TrainedModel],
        options: Options = Options(),
    ) -> None:
        by_folder = {run.folder.resolve(): run for run in runs}
        runs = list(by_folder.values())
        if not runs:
            raise UserError("A report needs at least one run.")
        if other := next((run for run in runs if run.task != runs[0].task), None):
            raise UserError(
                f"{runs[0].folder} is a {runs[0].task} run and {other.folder} a {other.task} run; "
                "write one report for each task."
            )
        self.task, self.options = runs[0].task, options
        self.missing: list[str] = []
        self.real = self._find_real_images(runs)
        self.sample = self.real.sample(options.images, options.seed)
        shuffled = self.real.sample(None, options.seed)
        self._examples = list(islice(shuffled.named(), options.examples))
        self.originals = [plain_picture(image, name) for name, image in self._examples]
        self._explained: dict[int, str] = {}
        names = distinct_names(list(by_folder))
        self.runs = [Findings(name, run) for name, run in zip(names, runs, strict=True)]
        for found in self.runs:
            print(f"Measuring {found.run.folder}", file=sys.stderr)
            self._gather(found, load)
        self.missing += _unreadable_note(self.real)

    def numbers(self) -> dict[str, Any]:
        return {
            FORMAT_KEY: FORMAT,
            "task": self.task,
            "real_images": str(self.real.folder) if self.real else None,
            "images": len(self.sample),
            "seed": self.options.seed,
            "bin_edges": BIN_EDGES.round(6).tolist(),
            "missing": self.missing,
            "runs": [found.numbers() for found in self.runs],
        }

    def _find_real_images(self, runs: Sequence[Run]) -> ImageSet:
        if self.options.data:
            return _readable(self.options.data, "val")
        candidates: list[tuple[str, Split]] = [(path, "val") for run in runs for path in run.val]
        candidates += [(run.target, "train") for run in runs if run.target]
        for folder, split in dict.fromkeys(candidates):
            with _optional(f"images from {folder}", self.missing):
                return _readable(folder, split)
        self.missing.append("No real images, so no measure or picture of them; give --data.")
        return ImageSet(())

    def _gather(self, found: Findings, load: Callable[[Path], TrainedModel]) -> None:
        run, data = found.run, self.options.data
        found.scores = {} if data else _stored_scores(run)
        with _optional("loss curves", found.missing):
            found.curves = _read_curves(run)
        model = None
        with _optional("model", found.missing):
            model = load(run.folder)
        if model is None:
            return
        for folder in [str(data.absolute())] if data else run.val:
            if folder not in found.scores:
                with _optional("scores", found.missing):
                    found.scores[folder] = model.evaluate(folder)
        if not (data or run.val):
            found.missing.append("No scores: the run has no --val; give labelled --data.")
        found.alpha = alpha_by_depth(model.network)
        if self.real:
            self._measure(found, model)
            self._draw(found, model)

    def _measure(self, found: Findings, model: TrainedModel) -> None:
        seed, limit = self.options.seed, self.options.histogram_images
        measures = label_free_measures(model, self.sample, seed)
        found.match_rate, found.match_count = measures["match_rate"], measures["match_count"]
        found.cka = measures["cka"]
        found.missing += measures["missing"]
        if found.alpha:
            with _optional("histograms", found.missing):
                source = _readable(found.run.source, "train").sample(limit, seed)
                target = self.real.sample(limit, seed)
                found.histograms = feature_histograms(model, source, target, seed=seed)
                found.missing += _unreadable_note(source)

    def _draw(self, found: Findings, model: TrainedModel) -> None:
        classes = found.run.classes
        for _, image in self._examples:
            found.predictions.append(prediction_picture(image, model.predict(image), classes))
        with _optional("Grad-CAM", found.missing):
            for row, (_, image) in enumerate(self._examples):
                shared = self._explained.get(row)
                saliency = grad_cam(
                    model, image, classes.index(shared) if shared in classes else None
                )
                # A scene holds many classes, and maps of different ones could not be compared.
                if self.task != "classification" and saliency.label is not None:
                    self._explained.setdefault(row, classes[saliency.label])
                found.grad_cams.append(saliency_picture(saliency, classes))
