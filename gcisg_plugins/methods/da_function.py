"""The DA-layer's arithmetic, on BatchNorm's own kernels.

Per-channel quantities are (2, C) tensors: row 0 is the source, row 1 the target.
"""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from gcisg_plugins.methods.queue import gather


def mix_moments(mean: Tensor, variance: Tensor, alpha: Tensor) -> tuple[Tensor, Tensor]:
    """The moments of each domain's mixture: `alpha` of its own rows, the rest of the other's."""
    other_mean, other_variance = mean.flip(0), variance.flip(0)
    gap = mean - other_mean
    spread = torch.addcmul(other_variance.lerp(variance, alpha), gap * gap, alpha * (1 - alpha))
    return other_mean.lerp(mean, alpha), spread


def _moments(rows: Tensor, like: Tensor) -> tuple[Tensor, Tensor]:
    mean, variance = like.new_zeros(2, len(like))
    if not len(rows):
        return mean, variance
    # The two buffers make the kernel answer in their precision, not in that of the rows.
    return torch.batch_norm_update_stats(rows, mean, variance, 0.0)


def _join_processes(
    mean: Tensor, variance: Tensor, counts: list[int]
) -> tuple[Tensor, Tensor, Tensor]:
    sizes = torch.stack([torch.full_like(mean[0], count) for count in counts])
    means, variances, sizes = gather(torch.stack([mean, variance, sizes])).unbind(1)
    total = sizes.sum(0)
    shares = sizes / total.clamp(min=1)
    mean = (shares * means).sum(0)
    return mean, (shares * (variances + (means - mean) ** 2)).sum(0), total[:, 0]


def _normalise_into(
    out: Tensor, rows: Tensor, mean: Tensor, variance: Tensor, scale: Tensor, shift: Tensor
) -> None:
    """Write `(rows - mean) / sqrt(variance) * scale + shift` in one pass."""
    unused = (mean.new_empty(0), mean.new_empty(0))
    torch.native_batch_norm(rows, scale, shift, mean, variance, False, 0.0, 0.0, out=(out, *unused))


def _dense(values: Tensor, like: Tensor) -> Tensor:
    """Give `values` the one memory layout, of the two fast ones, that `like` is nearest to."""
    last = like.ndim == 4 and like.stride(1) == 1 and not like.is_contiguous()
    return values.contiguous(memory_format=torch.channels_last if last else torch.contiguous_format)


def align_for_compiler(
    inputs: Tensor, weight: Tensor, bias: Tensor, alpha: Tensor, source_rows: int, eps: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """`DomainAlignment` for one process, in plain operations that torch.compile fuses."""
    parts = inputs.to(weight.dtype).movedim(1, -1).split([source_rows, len(inputs) - source_rows])
    present = torch.stack([inputs.new_full((), len(rows) > 0, dtype=torch.bool) for rows in parts])
    # A domain without rows borrows the other's, which mixing then leaves as they are.
    filled = [rows if len(rows) else parts[1 - domain] for domain, rows in enumerate(parts)]
    moments = [torch.var_mean(rows.flatten(0, -2), dim=0, correction=0) for rows in filled]
    mean, variance = mix_moments(
        torch.stack([each[1] for each in moments]),
        torch.stack([each[0] for each in moments]),
        alpha,
    )
    scale = weight * (variance + eps).rsqrt()
    output = torch.cat([(rows - mean[d]) * scale[d] + bias for d, rows in enumerate(parts)])
    return output.movedim(-1, 1).to(inputs.dtype), mean.detach(), variance.detach(), present


class DomainAlignment(torch.autograd.Function):
    """Normalise source rows, then target rows. Keeps the input and a few vectors for backward.

    Returns the output, the mixed means and variances, and whether each domain had rows.
    """

    @staticmethod
    def forward(
        ctx: Any,
        inputs: Tensor,
        weight: Tensor,
        bias: Tensor,
        alpha: Tensor,
        source_rows: int,
        eps: float,
        synchronise: bool,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        inputs = _dense(inputs, inputs)
        sizes = [source_rows, len(inputs) - source_rows]
        parts = inputs.split(sizes)
        moments = [_moments(rows, weight) for rows in parts]
        mean, variance = (torch.stack(pair) for pair in zip(*moments, strict=True))
        counts = [rows.numel() // len(weight) for rows in parts]
        if synchronise:
            mean, variance, totals = _join_processes(mean, variance, counts)
        else:
            totals = torch.tensor(counts, dtype=mean.dtype).to(mean.device, non_blocking=True)
        present = totals > 0
        both = present.all()
        alpha = alpha.where(both, 1)  # a domain alone is normalised by its own moments
        mixed_mean, mixed_variance = mix_moments(mean, variance, alpha)
        padded = mixed_variance + eps
        output = torch.empty_like(inputs)
        for domain, (out, rows) in enumerate(zip(output.split(sizes), parts, strict=True)):
            if len(rows):
                _normalise_into(out, rows, mixed_mean[domain], padded[domain], weight, bias)
        ctx.save_for_backward(
            inputs, weight, alpha, mean, variance, mixed_mean, padded.rsqrt(), totals, both
        )
        ctx.sizes, ctx.synchronise = sizes, synchronise
        ctx.mark_non_differentiable(mixed_mean, mixed_variance, present)
        ctx.set_materialize_grads(False)
        return output, mixed_mean, mixed_variance, present

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
        if grad is None:
            return (None,) * 7
        inputs, weight, alpha, mean, variance, mixed_mean, inverse_std, totals, both = (
            ctx.saved_tensors
        )
        parts, grads = inputs.split(ctx.sizes), _dense(grad, inputs).split(ctx.sizes)
        sums = weight.new_zeros(2, 2, len(weight))  # Σ grad·normalised and Σ grad, by domain
        for domain, rows in enumerate(parts):
            if len(rows):
                saved = (mixed_mean[domain], inverse_std[domain])
                _, sums[0, domain], sums[1, domain] = torch.ops.aten.native_batch_norm_backward(
                    grads[domain], rows, weight, None, None, *saved, True, 0.0, [False, True, True]
                )
        grad_weight, grad_bias = sums.sum(1)

        scale = weight * inverse_std
        grad_mixed = sums * torch.stack([-0.5 * scale * inverse_std, -scale])  # variance, mean
        gap = mean - mean.flip(0)
        variance_slope = torch.addcmul(variance - variance.flip(0), gap * gap, 1 - 2 * alpha)
        # From this process's sums alone, like any parameter's: the wrapper averages them.
        grad_alpha = (grad_mixed * torch.stack([variance_slope, gap])).sum() * both
        if ctx.synchronise:
            dist.all_reduce(grad_mixed)
        grad_moments = grad_mixed.flip(1).lerp(grad_mixed, alpha)
        grad_moments[1].addcmul_(gap * grad_mixed[0].sum(0), alpha * (1 - alpha), value=2)
        slope, offset = grad_moments / totals.clamp(min=1)[:, None]

        # grad_inputs = scale · grad + 2 · slope · (inputs - mean) + offset
        grad_inputs = torch.empty_like(inputs)
        quarter = torch.full_like(weight, 0.25)
        scale = scale.to(inputs.dtype).view(2, -1, *[1] * (inputs.ndim - 2))
        for domain, out in enumerate(grad_inputs.split(ctx.sizes)):
            if len(out):
                terms = (mean[domain], quarter, slope[domain], offset[domain])
                _normalise_into(out, parts[domain], *terms)
                out.addcmul_(grads[domain], scale[domain])
        return grad_inputs, grad_weight, grad_bias, grad_alpha, None, None, None
