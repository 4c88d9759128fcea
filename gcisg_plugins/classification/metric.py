"""Accuracy over all images, and as the mean of the classes' own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmengine.registry import METRICS

from gcisg_plugins.training.runs import Scores


def accuracy_scores(pairs: Sequence[tuple[int, int]], classes: Sequence[str]) -> Scores:
    """From (predicted, true) labels. A class with no image is left out of the mean."""
    predicted, true = np.array(pairs).T
    hits = 100.0 * (predicted == true)
    seen = {label: float(hits[true == label].mean()) for label in np.unique(true)}
    return {
        "accuracy": float(hits.mean()),
        "mean_class_accuracy": float(np.mean(list(seen.values()))),
        "per_class": {name: seen.get(label) for label, name in enumerate(classes)},
    }


@METRICS.register_module()
class ClassAccuracy(BaseMetric):
    default_prefix = ""

    def process(self, data_batch: dict[str, Any], data_samples: Sequence[dict[str, int]]) -> None:
        predicted = [sample["label"] for sample in data_samples]
        self.results.extend(zip(predicted, data_batch["labels"], strict=True))

    def compute_metrics(self, results: list[tuple[int, int]]) -> dict[str, float]:
        scores = accuracy_scores(results, self.dataset_meta["classes"])
        del scores["per_class"]
        return scores
