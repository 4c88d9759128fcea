"""ClassMix (Olsson et al., 2021) across domains, as in DACS (Tranheden et al., 2021)."""

import torch
from torch import Tensor

from gcisg_plugins.data import IGNORE


def paste_classes(
    source: Tensor, source_labels: Tensor, target: Tensor, target_labels: Tensor
) -> tuple[Tensor, Tensor]:
    """Paste about half of a source image's classes, with their true labels, on each target.

    Source labels are (N, H, W) indices. Target labels are (N, classes, H, W) shares.
    """
    partners = torch.arange(len(target), device=target.device) % len(source)
    source, source_labels = source[partners], source_labels[partners]
    chosen = torch.rand(len(target), IGNORE + 1, device=target.device) < 0.5
    chosen[:, IGNORE].fill_(False)
    pasted = chosen.gather(1, source_labels.flatten(1)).view_as(source_labels)[:, None]
    classes = torch.arange(target_labels.shape[1], device=target.device)[:, None, None]
    shares = (source_labels[:, None] == classes).to(target_labels.dtype)
    return source.where(pasted, target), shares.where(pasted, target_labels)
