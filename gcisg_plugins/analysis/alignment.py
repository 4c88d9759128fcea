"""What DA-layers learned: their alphas, and how the two domains lie after them."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from gcisg_plugins.methods import DALayer, da_layers
from gcisg_plugins.training.trained import TrainedModel

BIN_EDGES = np.linspace(-4, 4, 41)
"""In standard deviations. The outer bins also take all that lies beyond them."""
_BATCH_PIXELS = 8 * 224 * 224


@dataclass
class LayerHistograms:
    """`source` and `target` hold counts: one row per sampled channel, one column per bin."""

    layer: str
    channels: list[int]
    source: np.ndarray
    target: np.ndarray

    @property
    def shares(self) -> tuple[np.ndarray, np.ndarray]:
        source, target = (n / n.sum(1, keepdims=True) for n in (self.source, self.target))
        return source, target

    @property
    def overlap(self) -> float:
        """The area that the domains share, in 0-1, averaged over the channels."""
        return float(np.minimum(*self.shares).sum(1).mean())


def alpha_by_depth(network: nn.Module) -> dict[str, float]:
    return {name: layer.used_alpha for name, layer in da_layers(network).items()}


def _feed(model: TrainedModel, images: Iterable[np.ndarray]) -> None:
    if model.run.task != "classification":
        for image in images:
            model.predict(image)
        return
    prepared = map(model.prepare, images)  # all of one size, so they can share a batch
    for first in prepared:
        others = islice(prepared, _BATCH_PIXELS // first[0, 0].numel())
        model.class_scores(torch.cat([first, *others]))


@torch.no_grad()
def _count(
    model: TrainedModel,
    images: Iterable[np.ndarray],
    domain: str,
    channels: dict[DALayer, list[int]],
) -> dict[DALayer, np.ndarray]:
    bins = len(BIN_EDGES) - 1
    counts = {layer: np.zeros((len(chosen), bins), np.int64) for layer, chosen in channels.items()}

    # From the input: the output may already have passed an activation that the layer holds.
    def add(layer: DALayer, inputs: tuple[Tensor]) -> None:
        chosen = channels[layer]
        mean, variance = (each[chosen, None] for each in layer.statistics(domain))
        values = inputs[0][:, chosen].transpose(0, 1).flatten(1)
        standard = ((values - mean) / (variance + layer.eps).sqrt()).clamp(*BIN_EDGES[[0, -1]])
        for row, channel in zip(counts[layer], standard.float(), strict=True):
            row += channel.histc(bins, *BIN_EDGES[[0, -1]]).long().cpu().numpy()

    with ExitStack() as undo:
        for layer in channels:
            # Not `domain_split`: a layer in a box head has a row per box, not per image.
            undo.callback(setattr, layer, "eval_domain", layer.eval_domain)
            layer.eval_domain = domain
            undo.enter_context(layer.register_forward_pre_hook(add))
        _feed(model, images)
    return counts


def feature_histograms(
    model: TrainedModel,
    source: Iterable[np.ndarray],
    target: Iterable[np.ndarray],
    channels: int = 3,
    seed: int = 0,
) -> list[LayerHistograms]:
    """Histograms of each DA-layer's output before its affine, each domain by its own statistics.

    Layers that inference never reaches, such as an auxiliary head's, are left out.
    """
    layers, chance = da_layers(model.network), np.random.default_rng(seed)
    if not layers:
        return []
    chosen = {
        layer: sorted(chance.permutation(layer.num_features)[:channels].tolist())
        for layer in layers.values()
    }
    sources = _count(model, source, "source", chosen)
    targets = _count(model, target, "target", chosen)
    return [
        LayerHistograms(name, chosen[layer], sources[layer], targets[layer])
        for name, layer in layers.items()
        if sources[layer].any(1).all() and targets[layer].any(1).all()
    ]
