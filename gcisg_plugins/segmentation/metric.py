"""IoU pooled over all pixels, per class and per validation set."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmseg.registry import METRICS

from gcisg_plugins.data import IGNORE, SYNTHIA_13, SYNTHIA_16
from gcisg_plugins.training.runs import Scores


def class_areas(predicted: np.ndarray, truth: np.ndarray, classes: int) -> np.ndarray:
    """Pixels per class: both, predicted, true. Integers, so that sums do not depend on order."""
    known = truth != IGNORE
    predicted, truth = predicted[known], truth[known]
    parts = (truth[predicted == truth], predicted, truth)
    return np.stack([np.bincount(part, minlength=classes)[:classes] for part in parts])


def iou_scores(areas: np.ndarray, classes: Sequence[str], synthia: bool = False) -> Scores:
    """As in mmseg's IoUMetric, a class that is neither present nor predicted is left out."""
    both, predicted, true = areas
    unions = predicted + true - both
    per_class = {
        name: float(100 * overlap / union) if union else None
        for name, overlap, union in zip(classes, both, unions, strict=True)
    }

    def mean(names: Sequence[str]) -> float | None:
        values = [value for name in names if (value := per_class.get(name)) is not None]
        return float(np.mean(values)) if values else None

    means = {"mIoU16": mean(SYNTHIA_16), "mIoU13": mean(SYNTHIA_13)} if synthia else {}
    means["mIoU"] = mean(SYNTHIA_16 if synthia else classes)
    return {**means, "aAcc": float(100 * both.sum() / max(1, true.sum())), "per_class": per_class}


@METRICS.register_module()
class IoUBySet(BaseMetric):
    """Scores each folder of a `FolderSegDataset` under its name.

    Args:
        synthia: report mIoU16 and mIoU13, over the classes that SYNTHIA has.
    """

    default_prefix = ""

    def __init__(self, synthia: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.synthia = synthia

    def process(self, data_batch: object, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            predicted = sample["pred_sem_seg"]["data"].cpu().numpy()
            truth = sample["gt_sem_seg"]["data"].cpu().numpy()
            areas = class_areas(predicted, truth, len(self.dataset_meta["classes"]))
            self.results.append((sample.get("set_index", 0), areas))

    def compute_metrics(self, results: list[tuple[int, np.ndarray]]) -> dict[str, float]:
        metrics: dict[str, float] = {}
        for index, name in enumerate(self.dataset_meta.get("set_names", [""])):
            areas = np.sum([areas for own, areas in results if own == index], axis=0)
            scores = iou_scores(areas, self.dataset_meta["classes"], self.synthia)
            scores |= {f"IoU.{label}": value for label, value in scores.pop("per_class").items()}
            prefix = f"{name}/" if name else ""
            metrics |= {prefix + key: value for key, value in scores.items() if value is not None}
        return metrics
