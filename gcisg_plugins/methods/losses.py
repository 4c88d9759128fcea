"""The losses. Each is computed in float32 or better, whatever the autocast state.

`keep` marks the rows that count. It is a mask, not an index, so that a GPU never waits for the
host to learn how many there are.
"""

import math

import torch
from torch import Tensor

from gcisg_plugins.methods.pooling import POOLINGS, at_least_float32, unit

# Unit rows bound the logits by 1 / temperature; down to here, exp() fits float32 unshifted.
MIN_TEMPERATURE = 0.02
_AUTHORS_ROWS = 32
_CPU_BLOCK_LOGITS = 2**19  # stays in cache
_GPU_BLOCK_LOGITS = 2**24  # few kernel launches


def full_precision(like: Tensor) -> torch.autocast:
    return torch.autocast(like.device.type, enabled=False)


def _mean(values: Tensor, keep: Tensor | None) -> Tensor:
    return values.mean() if keep is None else values.where(keep, 0).sum() / keep.sum().clamp(min=1)


def guidance_loss(
    student_map: Tensor, guide_map: Tensor, pooling: str = "sap", keep: Tensor | None = None
) -> Tensor:
    """L_G: the Frobenius distance between unit pooled rows, scaled to the authors' 32 rows."""
    pool = POOLINGS[pooling]
    with full_precision(student_map):
        gaps = unit(pool(at_least_float32(student_map))) - unit(pool(at_least_float32(guide_map)))
        # vector_norm, unlike sqrt, has a finite gradient at zero.
        if keep is None:
            return torch.linalg.vector_norm(gaps) * (_AUTHORS_ROWS / len(gaps)) ** 0.5
        distance = torch.linalg.vector_norm(gaps.where(keep[:, None], 0))
        return distance * (_AUTHORS_ROWS / keep.sum().clamp(min=1)).sqrt()


def _products(rows: Tensor, others: Tensor) -> Tensor:
    """`rows @ others.T`. On a CPU, as a 1x1 convolution: oneDNN is far faster than MKL on AMD."""
    if rows.device.type != "cpu":
        return rows @ others.T
    return torch.nn.functional.conv2d(rows[None, None].movedim(3, 1), others[..., None, None])[
        0, :, 0
    ].T


@torch.no_grad()
def _attend(queries: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    """Return logsumexp(queries · keysᵀ) and softmax(queries · keysᵀ) · keys, block by block."""
    logits = _CPU_BLOCK_LOGITS if queries.device.type == "cpu" else _GPU_BLOCK_LOGITS
    total = queries.new_zeros(len(queries))
    readout = torch.zeros_like(queries)
    in_bits = queries * math.log2(math.e)  # exp2 is the cheaper of the two
    for block in keys.to(queries.dtype).split(max(256, logits // len(queries))):
        weights = _products(in_bits, block).exp2_()
        total += weights.sum(1)
        readout += _products(weights, block.T)
    return total.log(), readout / total[:, None]


def _with_gradient(value: Tensor, gradient: Tensor, rows: Tensor) -> Tensor:
    """Attach a known gradient to a value, so that backward needs neither logits nor the queue."""
    return value + ((rows - rows.detach()) * gradient).sum(1)


def invariance_loss(
    student_rows: Tensor,
    teacher_rows: Tensor,
    queue_rows: Tensor,
    student_temperature: float = 0.12,
    teacher_temperature: float = 0.04,
    keep: Tensor | None = None,
) -> Tensor:
    """L_CI, one direction: cross-entropy of two softmaxes over the queue. Rows are unit length."""
    with full_precision(student_rows):
        student = at_least_float32(student_rows) / student_temperature
        teacher = teacher_rows.to(student.dtype) / teacher_temperature
        log_totals, readouts = _attend(torch.cat([student, teacher]), queue_rows)
        student_readout, teacher_readout = readouts.chunk(2)
        log_total = _with_gradient(log_totals[: len(student)], student_readout, student)
        return _mean(log_total - (student * teacher_readout).sum(1), keep)


def contrastive_loss(
    query_rows: Tensor,
    key_rows: Tensor,
    queue_rows: Tensor,
    temperature: float = 0.07,
    keep: Tensor | None = None,
) -> Tensor:
    """CSG's InfoNCE: each query against its own key and the queue. Rows are unit length."""
    with full_precision(query_rows):
        queries = at_least_float32(query_rows) / temperature
        positive = (queries * key_rows.detach()).sum(1)
        negatives = _with_gradient(*_attend(queries, queue_rows), queries)
        return _mean(torch.logaddexp(positive, negatives) - positive, keep)


def entropy_loss(logits: Tensor, keep: Tensor | None = None) -> Tensor:
    """AutoDIAL's target loss: the mean entropy of a softmax over dimension 1."""
    log_probabilities = at_least_float32(logits).log_softmax(1)
    entropy = -(log_probabilities.exp() * log_probabilities).sum(1)
    return _mean(entropy, keep) if len(logits) else entropy.sum()
