"""How close each stage of a trained backbone stays to the pretrained one."""

import math
from collections import defaultdict

import numpy as np
import torch
from torch import Tensor, nn

from gcisg_plugins.analysis.images import ImageSet
from gcisg_plugins.analysis.similarity import cka, stage_rows
from gcisg_plugins.methods.copies import evaluating
from gcisg_plugins.training.trained import TrainedModel

_GRID = 4
_ROWS = 8192
_RBF_ROWS = 1024


def _cka_or_none(x: Tensor, y: Tensor, kernel: str) -> float | None:
    value = cka(x, y, kernel) if len(x) > 1 else math.nan
    return value if math.isfinite(value) else None


def cka_by_stage(
    model: TrainedModel, guide: nn.Module, images: ImageSet | list[np.ndarray], seed: int = 0
) -> dict[str, list[float | None]]:
    """CKA between the backbone and `guide`, by kernel, shallowest stage first.

    A row is one patch's mean. A large set gives fewer patches an image, down to one.
    """
    chance = torch.Generator().manual_seed(seed)
    patches = max(1, _ROWS // max(1, len(images)))
    stages: dict[int, list[Tensor]] = defaultdict(list)
    with evaluating(model.backbone), evaluating(guide):
        for image in images:
            inputs = model.prepare(image)
            both = (stage_rows(network(inputs), _GRID) for network in (model.backbone, guide))
            for stage, pair in enumerate(zip(*both, strict=True)):
                chosen = torch.randperm(len(pair[0]), generator=chance)[:patches]
                stages[stage].append(torch.stack(pair, dim=1).cpu()[chosen])
    values: dict[str, list[float | None]] = {"linear": [], "rbf": []}
    for stage in list(stages):
        rows = torch.cat(stages.pop(stage))
        few = rows[torch.randperm(len(rows), generator=chance)[:_RBF_ROWS]]
        values["linear"].append(_cka_or_none(rows[:, 0], rows[:, 1], "linear"))
        values["rbf"].append(_cka_or_none(few[:, 0], few[:, 1], "rbf"))
    return values
