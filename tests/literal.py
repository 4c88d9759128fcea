"""The papers' equations, written plainly. The fast code must equal them."""

import torch
from torch.nn.functional import cross_entropy, normalize


def wave(k, *shape):
    i = torch.arange(1, torch.Size(shape).numel() + 1, dtype=torch.float64)
    return torch.sin(k * i * i).reshape(shape)


def attention_pool(maps, attention_from=None):
    judges = maps if attention_from is None else attention_from
    scores = torch.einsum("nchw,nc->nhw", judges, judges.mean((2, 3)))
    return torch.einsum("nchw,nhw->nc", maps, scores / scores.sum((1, 2), keepdim=True))


def guidance(student, guide):
    gaps = normalize(attention_pool(student)) - normalize(attention_pool(guide))
    return gaps.square().sum().sqrt() * (32 / len(gaps)) ** 0.5


def invariance(student, teacher, queue):
    targets = (teacher @ queue.T / 0.04).softmax(1).detach()
    return -(targets * (student @ queue.T / 0.12).log_softmax(1)).sum(1).mean()


def info_nce(queries, keys, queue):
    logits = torch.cat([(queries * keys).sum(1, keepdim=True), queries @ queue.T], dim=1)
    return cross_entropy(logits / 0.07, logits.new_zeros(len(logits), dtype=torch.long))


def mixed_moments(own, other, alpha):
    """AutoDIAL's equation 2, on rows of shape (count, channels)."""
    mean = alpha * own.mean(0) + (1 - alpha) * other.mean(0)
    variance = alpha * ((own - mean) ** 2).mean(0) + (1 - alpha) * ((other - mean) ** 2).mean(0)
    return mean, variance


def da_layer(inputs, source_rows, alpha, weight, bias, eps=1e-5):
    """AutoDIAL's equations 1 and 2."""
    source, target = (
        part.movedim(1, -1).flatten(0, -2) for part in (inputs[:source_rows], inputs[source_rows:])
    )
    parts = []
    for own, other in ((source, target), (target, source)):
        mean, variance = mixed_moments(own, other, alpha)
        parts.append((own - mean) / (variance + eps).sqrt())
    rows = torch.cat(parts) * weight + bias
    return rows.view(inputs.movedim(1, -1).shape).movedim(-1, 1)


def da_gradients(source, target, source_grad, target_grad, alpha, eps=1e-5):
    """The input and alpha gradients in closed form, each cross term over its own domain's sigma."""
    rows, grads = (source, target), (source_grad, target_grad)
    moments = [mixed_moments(source, target, alpha), mixed_moments(target, source, alpha)]
    sigmas = [(variance + eps).sqrt() for _, variance in moments]

    def normalised(domain, by):
        return (rows[domain] - moments[by][0]) / sigmas[by]

    totals = [grad.sum(0) for grad in grads]
    products = [(grads[d] * normalised(d, d)).sum(0) for d in (0, 1)]
    input_grads, alpha_grad = [], 0
    for own, other in ((0, 1), (1, 0)):
        count = len(rows[own])
        direct = grads[own] - alpha / count * (totals[own] + normalised(own, own) * products[own])
        cross = (1 - alpha) / count * (totals[other] + normalised(own, other) * products[other])
        input_grads.append(direct / sigmas[own] - cross / sigmas[other])
        near, far = normalised(own, own), normalised(other, own)
        alpha_grad += (far.mean(0) - near.mean(0)) * totals[own]
        alpha_grad += 0.5 * ((far**2).mean(0) - (near**2).mean(0)) * products[own]
    return torch.cat(input_grads), alpha_grad.sum()
