"""Build the optimiser as MMEngine does, but spare alpha from weight decay, and faster."""

from collections import defaultdict
from typing import Any

import torch
from mmengine.optim import DefaultOptimWrapperConstructor, OptimWrapper
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS
from torch import nn

from gcisg_plugins.methods import da_layers
from gcisg_plugins.training.hardware import fused_if_possible, keep_own_kernel


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class GroupedOptimWrapperConstructor(DefaultOptimWrapperConstructor):
    """Honours `paramwise_cfg`, then joins parameters with equal settings into one fused group."""

    paramwise_cfg: dict[str, Any]
    optimizer_cfg: dict[str, Any]

    def __call__(self, model: nn.Module) -> OptimWrapper:
        self.paramwise_cfg = {"custom_keys": {}, **self.paramwise_cfg}  # empty skips add_params
        kind = getattr(torch.optim, str(self.optimizer_cfg["type"]), type)
        if "foreach" not in self.optimizer_cfg:
            self.optimizer_cfg = {**fused_if_possible(kind), **self.optimizer_cfg}
        wrapper = super().__call__(model)
        keep_own_kernel(wrapper.optimizer)
        return wrapper

    def add_params(
        self, params: list[dict[str, Any]], module: nn.Module, prefix: str = "", **options: Any
    ) -> None:
        super().add_params(params, module, prefix, **options)
        if prefix:
            return  # a child: the host calls this method again for each
        alphas = {layer.alpha for layer in da_layers(module).values()}
        groups = defaultdict(list)
        for group in params:
            (parameter,) = group.pop("params")
            settings = {"weight_decay": 0.0} if parameter in alphas else group
            if parameter.requires_grad:
                groups[tuple(settings.items())].append(parameter)
        params[:] = [{"params": own, **dict(settings)} for settings, own in groups.items()]
