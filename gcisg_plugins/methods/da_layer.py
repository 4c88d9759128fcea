"""AutoDIAL's domain-alignment layer (Carlucci et al., ICCV 2017)."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from gcisg_plugins.errors import ConfigError
from gcisg_plugins.methods.copies import is_compiling
from gcisg_plugins.methods.da_function import DomainAlignment, align_for_compiler
from gcisg_plugins.methods.queue import process_count

_ALPHA_RANGE = (0.5, 1.0)
_STATISTICS = ("running_mean", "running_var")


def _then_children(norm: nn.Module, output: Tensor) -> Tensor:
    """timm's BatchNormAct2d holds the dropout and activation that follow it; its heirs do too."""
    for child in norm.children():
        output = child(output)
    return output


class DALayer(nn.BatchNorm2d):
    """A BatchNorm that normalises source and target rows by two mixtures of their moments.

    It takes 2-D to 5-D input. `domain_split` says where the target rows start; without it, a
    training batch is all source. The stock `running_mean` and `running_var` hold the target's
    statistics, so a plain BatchNorm that loads them evaluates identically.

    Args:
        synchronise: pool the moments of all processes, as SyncBatchNorm does.
        eval_domain: whose statistics evaluation uses, "target" or "source".
    """

    running_mean: Tensor
    running_var: Tensor
    source_running_mean: Tensor
    source_running_var: Tensor
    has_seen_target: Tensor
    num_batches_tracked: Tensor

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        *,
        alpha: float = 1.0,
        synchronise: bool = False,
        eval_domain: str = "target",
    ) -> None:
        super().__init__(num_features, eps, momentum)
        self.alpha = nn.Parameter(torch.tensor(float(alpha)))
        self.register_buffer("source_running_mean", torch.zeros(num_features))
        self.register_buffer("source_running_var", torch.ones(num_features))
        self.register_buffer("has_seen_target", torch.tensor(False))
        self.synchronise = synchronise
        self.eval_domain = eval_domain
        self.statistics(eval_domain)
        self.source_rows: int | None = None
        self._split_by_batch_size: dict[int, int] = {}

    @property
    def used_alpha(self) -> float:
        """Alpha as the next step will use it; the last update may have passed a bound."""
        return float(self.alpha.detach().clamp(*_ALPHA_RANGE))

    def statistics(self, domain: str) -> tuple[Tensor, Tensor]:
        """The running mean and variance that normalise `domain`."""
        if domain == "source":
            return self.source_running_mean, self.source_running_var
        if domain == "target":
            return self.running_mean, self.running_var
        raise ConfigError(f"The domain is {domain!r}, but must be 'source' or 'target'.")

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.ndim < 2 or inputs.shape[1] != self.num_features:
            raise ValueError(f"Expected (N, {self.num_features}, ...), got {tuple(inputs.shape)}.")
        if self.source_rows is not None and self.source_rows > len(inputs):
            raise ValueError(f"{self.source_rows} source rows do not fit a batch of {len(inputs)}.")
        return _then_children(
            self, self._train(inputs) if self.training else self._evaluate(inputs)
        )

    def _evaluate(self, inputs: Tensor) -> Tensor:
        def normalise(rows: Tensor, domain: str) -> Tensor:
            statistics = self.statistics(domain)
            return nn.functional.batch_norm(rows, *statistics, self.weight, self.bias, eps=self.eps)

        if self.source_rows is None:
            return normalise(inputs, self.eval_domain)
        source, target = inputs[: self.source_rows], inputs[self.source_rows :]
        return torch.cat([normalise(source, "source"), normalise(target, "target")])

    def _train(self, inputs: Tensor) -> Tensor:
        split = len(inputs) if self.source_rows is None else self.source_rows
        synchronise = self.synchronise and process_count() > 1
        # Outside the graph, where a clamp would hold alpha at its bound for ever. The copy keeps
        # a second call in one step from changing what the first saved for backward.
        with torch.no_grad():
            self.alpha.clamp_(*_ALPHA_RANGE)
        operands = (inputs, self.weight, self.bias, self.alpha.clone())
        if is_compiling() and not synchronise:
            output, *moments = align_for_compiler(*operands, split, self.eps)
            self._track(*moments)
            return output
        # Activation checkpointing repeats this call in backward, after `domain_split` has ended.
        repeated = torch._C._current_graph_task_id() != -1
        if repeated:
            split = self._split_by_batch_size.get(len(inputs), split)
        else:
            self._split_by_batch_size[len(inputs)] = split
        output, *moments = DomainAlignment.apply(*operands, split, self.eps, synchronise)
        if not repeated:
            self._track(*moments)
        return output

    @torch.no_grad()
    def _track(self, mean: Tensor, variance: Tensor, present: Tensor) -> None:
        self.num_batches_tracked += 1
        self.has_seen_target |= present[1]
        rate = 1 / self.num_batches_tracked if self.momentum is None else self.momentum
        running = [*self.statistics("source"), *self.statistics("target")]
        old, new = torch.stack(running).unflatten(0, (2, 2)), torch.stack([mean, variance], dim=1)
        usable = present & new.isfinite().flatten(1).all(1)
        updated = old.lerp(new, rate).where(usable[:, None, None], old)
        # Until it meets a target row the layer is a BatchNorm, and must evaluate as one.
        updated = updated.where(self.has_seen_target, updated[0])
        torch._foreach_copy_(running, updated.flatten(0, 1).unbind())

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        if f"{prefix}running_mean" in state_dict and f"{prefix}alpha" not in state_dict:
            for name in _STATISTICS:  # a BatchNorm's weights: both domains start from them
                state_dict[f"{prefix}source_{name}"] = state_dict[prefix + name]
            state_dict[f"{prefix}alpha"] = self.alpha.detach().clone()
            state_dict[f"{prefix}has_seen_target"] = torch.tensor(False)
        super()._load_from_state_dict(state_dict, prefix, *args)


class FoldedNorm(nn.BatchNorm2d):
    """A BatchNorm for input of any rank, as the DA-layer that it replaces was."""

    def _check_input_dim(self, input: Tensor) -> None:
        pass

    def forward(self, input: Tensor) -> Tensor:
        return _then_children(self, super().forward(input))


def da_layers(model: nn.Module) -> dict[str, DALayer]:
    """The model's DA-layers by name, in network order."""
    return {name: layer for name, layer in model.named_modules() if isinstance(layer, DALayer)}


@contextmanager
def domain_split(model: nn.Module, source_rows: int) -> Iterator[None]:
    """Within the block, a batch is `source_rows` source rows followed by target rows."""
    if source_rows < 0:
        raise ValueError(f"source_rows is {source_rows}, but cannot be negative.")
    earlier = {layer: layer.source_rows for layer in da_layers(model).values()}
    for layer in earlier:
        layer.source_rows = source_rows
    try:
        yield
    finally:
        for layer, rows in earlier.items():
            layer.source_rows = rows


def _replace(model: nn.Module, replacement: Callable[[nn.Module], nn.Module]) -> nn.Module:
    done: dict[nn.Module, nn.Module] = {}  # a layer used in two places stays one layer

    def visit(layer: nn.Module) -> nn.Module:
        if layer not in done:
            done[layer] = replacement(layer)
            for name, child in list(done[layer]._modules.items()):
                if child is not None:
                    setattr(done[layer], name, visit(child))
        return done[layer]

    return visit(model)


def convert_to_da(model: nn.Module, **options: Any) -> nn.Module:
    """Replace each BatchNorm with a `DALayer(**options)` that shares its weights, in place."""

    def convert(norm: nn.Module) -> nn.Module:
        if not isinstance(norm, _BatchNorm) or isinstance(norm, DALayer):
            return norm
        settings = {"synchronise": isinstance(norm, nn.SyncBatchNorm), **options}
        layer = DALayer(norm.num_features, norm.eps, norm.momentum, **settings)
        tensors = [each for each in norm.state_dict().values() if each.is_floating_point()]
        if tensors:
            layer.to(tensors[0])
        layer.load_state_dict(norm.state_dict(), strict=False)
        if norm.affine:
            layer.weight, layer.bias = norm.weight, norm.bias
        else:
            layer.weight.requires_grad = layer.bias.requires_grad = False
        layer.train(norm.training)
        for name, child in norm.named_children():
            layer.add_module(name, child)
        return layer

    return _replace(model, convert)


def fold_da(model: nn.Module, domain: str | None = None) -> nn.Module:
    """Return a copy in which each DA-layer is the BatchNorm that it evaluates as."""

    def fold(layer: nn.Module) -> nn.Module:
        if not isinstance(layer, DALayer):
            return layer
        norm = FoldedNorm(layer.num_features, layer.eps, layer.momentum)
        norm.weight, norm.bias = layer.weight, layer.bias
        norm.running_mean, norm.running_var = layer.statistics(domain or layer.eval_domain)
        norm.num_batches_tracked = layer.num_batches_tracked
        for name, child in layer.named_children():
            norm.add_module(name, child)
        return norm.train(layer.training)

    return _replace(copy.deepcopy(model), fold)
