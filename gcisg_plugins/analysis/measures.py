"""The numbers that judge a run on real images without their labels."""

from typing import Any

import numpy as np
import torch

from gcisg_plugins.analysis.drift import cka_by_stage
from gcisg_plugins.analysis.images import ImageSet
from gcisg_plugins.analysis.stability import LEAST_SCORE, match_rate
from gcisg_plugins.errors import WeightsError
from gcisg_plugins.training.trained import TrainedModel

MATCH_UNITS = {"classification": "images", "segmentation": "pixels", "detection": "boxes"}


def label_free_measures(
    model: TrainedModel, images: ImageSet | list[np.ndarray], seed: int = 0
) -> dict[str, Any]:
    """`match_rate` in percent of `match_count`, and `cka` by kernel and stage.

    A measure that cannot be taken is None, and `missing` says why.
    """
    matches, similarity, missing = match_rate(model, images, seed), None, []
    if not matches.total:
        cause = f"no box scores {LEAST_SCORE}" if model.run.task == "detection" else "no image"
        missing.append(f"No match rate: {cause}.")
    try:
        with torch.random.fork_rng(devices=[]):  # building a network draws its first weights
            guide = model.pretrained_backbone()
    except WeightsError as error:
        missing.append(f"No CKA: {error}")
    else:
        if guide is None:
            missing.append("No CKA: the run started from random weights.")
        else:
            similarity = cka_by_stage(model, guide, images, seed)
    return {
        "match_rate": matches.percent,
        "match_count": matches.total,
        "cka": similarity,
        "missing": missing,
    }
