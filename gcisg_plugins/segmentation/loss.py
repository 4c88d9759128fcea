"""A loss under which small classes are worth learning."""

from typing import Any

from mmseg.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class BalancedCrossEntropyLoss(nn.Module):
    """Cross-entropy in which a pixel weighs (its class's share of the batch) ** -power.

    It needs no table of class weights, so it suits any dataset as it is.
    """

    loss_name = "loss_ce"

    def __init__(self, power: float = 0.5, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.power, self.loss_weight = power, loss_weight

    def forward(self, logits: Tensor, labels: Tensor, ignore_index: int = 255, **_: Any) -> Tensor:
        known = (labels != ignore_index).flatten()
        classes = labels.flatten() * known
        counts = logits.new_zeros(logits.shape[1], dtype=labels.dtype)
        counts = counts.scatter_add_(0, classes, known.long()).float()
        # The floor keeps a class of a few stray pixels from ruling the step.
        weights = (counts / counts.sum().clamp(min=1) + 1e-3) ** -self.power
        total = nn.functional.cross_entropy(
            logits.float(), labels, weights, ignore_index=ignore_index, reduction="sum"
        )
        return self.loss_weight * total / (weights * counts).sum().clamp(min=1)
