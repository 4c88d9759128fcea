"""Learn from unlabelled images by the labels that an average of the model gives them."""

import copy

import torch
from torch import Tensor, nn

from gcisg_plugins.errors import ConfigError
from gcisg_plugins.methods.copies import MovingAverage, frozen_copy
from gcisg_plugins.methods.deferred import DeferredParts


class SelfTraining(nn.Module):
    """The teacher and settings of self-training. Each host turns predictions into labels.

    Args:
        weight: of the target losses; 0 turns self-training off.
        start: the share of training done on the source alone, so that labels start out sound.
        threshold: the least confidence of a label that is trained on.
        momentum: of the teacher, a moving average of the whole model.
        balance: how far labels are pushed towards equally frequent classes, so that no class
            swallows another; 0 leaves them as they are. Detection ignores it.
        soft: train on the teacher's probabilities, not on its likeliest class, under which thin
            classes wear away. Detection ignores it.
    """

    def __init__(
        self,
        weight: float = 0.0,
        start: float = 0.4,
        threshold: float = 0.8,
        momentum: float = 0.99,
        balance: float = 0.0,
        soft: bool = False,
    ) -> None:
        super().__init__()
        if not all(0 <= value <= 1 for value in (start, threshold, momentum)):
            raise ConfigError("Self-training's start, threshold and momentum must lie in 0-1.")
        self.weight, self.start, self.threshold, self.momentum = weight, start, threshold, momentum
        self.balance, self.soft = balance, soft
        self.frozen = DeferredParts()

    def is_due(self, progress: float) -> bool:
        return self.weight > 0 and progress >= self.start and torch.is_grad_enabled()

    def teacher(self, model: nn.Module) -> nn.Module:
        """Move the teacher a step towards `model`, whose `recipe` it leaves out, and return it."""
        if "teacher" not in self.frozen:
            bare = copy.deepcopy(model, {id(model.recipe): None})
            self.frozen.add("teacher", frozen_copy(bare))
            self._average = MovingAverage(self.frozen["teacher"], model, with_buffers=True)
        self._average.update(self.momentum)
        return self.frozen["teacher"]

    def pseudo_labels(self, probabilities: Tensor) -> Tensor:
        """Each class's share of the label, along dimension 1. All are 0 where it is unsure."""
        if self.balance:
            probabilities = self._balanced(probabilities)
        confidence, likeliest = probabilities.max(1, keepdim=True)
        if not self.soft:
            probabilities = torch.zeros_like(probabilities).scatter_(1, likeliest, 1)
        return probabilities.where(confidence >= self.threshold, 0)

    def _balanced(self, probabilities: Tensor) -> Tensor:
        classes = probabilities.movedim(1, -1)
        if "usage" not in self.frozen:
            usage = nn.Module()
            count = classes.shape[-1]
            usage.register_buffer("mean", classes.new_full((count,), 1 / count))
            self.frozen.add("usage", usage)
        mean = self.frozen["usage"].mean
        mean += 0.05 * (classes.flatten(0, -2).mean(0) - mean).nan_to_num(0, 0, 0)
        classes = classes / mean.clamp(min=1e-6) ** self.balance
        return (classes / classes.sum(-1, keepdim=True)).movedim(-1, 1)
