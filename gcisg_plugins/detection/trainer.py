"""Detectron2's default trainer, with folders as datasets and a resume that loses nothing."""

import weakref
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.data import build_detection_test_loader
from detectron2.engine import DefaultTrainer, HookBase, hooks
from detectron2.solver.build import get_default_optimizer_params, maybe_add_gradient_clipping
from detectron2.utils import comm
from torch import Tensor, nn

from gcisg_plugins.detection.checkpoints import StrictCheckpointer, pretrained_part
from gcisg_plugins.detection.datasets import Record, with_registered_sets
from gcisg_plugins.detection.evaluation import FreshCOCOEvaluator
from gcisg_plugins.detection.hooks import MonitorHook
from gcisg_plugins.detection.loading import Mapper, training_batches
from gcisg_plugins.detection.meta_arch import StyledRCNN
from gcisg_plugins.detection.norm import asks_for_da
from gcisg_plugins.errors import ConfigError, DivergenceError
from gcisg_plugins.methods import da_layers
from gcisg_plugins.training.hardware import fused_if_possible, keep_own_kernel
from gcisg_plugins.training.progress import require_finite


def _check_target(cfg: CfgNode, model: nn.Module) -> None:
    recipe = model.recipe if isinstance(model, StyledRCNN) else None
    if recipe and recipe.needs_target(model) and not cfg.DATASETS.TARGET:
        raise ConfigError("This config learns from real images; give --target or DATASETS.TARGET.")
    if cfg.DATASETS.TARGET and not (recipe and recipe.can_use_target(model)):
        raise ConfigError("This config has no use for a target; take an autodial_ or adapt_ one.")


class Trainer(DefaultTrainer):
    kept_checkpoints: int | None = None

    def __init__(self, cfg: CfgNode) -> None:
        cfg = with_registered_sets(cfg, training=True)
        if not cfg.DATASETS.TRAIN:
            raise ConfigError("DATASETS.TRAIN is empty; name a folder or a registered set.")
        if cfg.SOLVER.AMP.ENABLED and cfg.MODEL.DEVICE == "cpu":
            cfg.SOLVER.AMP.ENABLED, cfg.MODEL.BFLOAT16 = False, True  # AMPTrainer needs CUDA
        super().__init__(cfg)
        _check_target(cfg, self.checkpointer.model)
        losses: dict[str, Tensor] = {}
        self._losses = losses
        # Not a bound method: copying the model for a teacher would copy the trainer too.
        self.model.register_forward_hook(
            lambda model, _, output: losses.update(output) if model.training else None
        )

    def build_hooks(self) -> list[HookBase | None]:
        # DefaultTrainer saves neither of these, and builds its checkpointer just before this call.
        extras = {"optimizer": self.optimizer}
        if self.cfg.SOLVER.AMP.ENABLED:
            extras["grad_scaler"] = self._trainer.grad_scaler
        self.checkpointer = StrictCheckpointer(
            self.cfg, self.model, self.cfg.OUTPUT_DIR, trainer=weakref.proxy(self), **extras
        )
        built = super().build_hooks()
        for hook in built:
            if isinstance(hook, hooks.PeriodicCheckpointer):
                hook.max_to_keep = self.kept_checkpoints
        period = self.cfg.SOLVER.MONITOR_PERIOD
        if period and comm.is_main_process() and isinstance(self.checkpointer.model, StyledRCNN):
            built.insert(-1, MonitorHook(period))  # before the writers
        return built

    def resume_or_load(self, resume: bool = True) -> None:
        super().resume_or_load(resume)
        if self.start_iter:
            self._trainer._data_loader_iter = training_batches(self.cfg, self.start_iter)
            # Checkpoints are saved with the rate of the schedule as it was; it may be longer now.
            for group, rate in zip(self.optimizer.param_groups, self._rates(), strict=True):
                group["lr"] = rate

    def _rates(self) -> list[float]:
        if self.start_iter >= self.max_iter:
            return [group["lr"] for group in self.optimizer.param_groups]
        return self.scheduler.get_lr()

    def run_step(self) -> None:
        try:
            super().run_step()
        except FloatingPointError as error:
            require_finite({k: v.detach() for k, v in self._losses.items()}, self.iter + 1)
            raise DivergenceError(
                f"Training diverged at step {self.iter + 1}: the scores behind loss_rpn_cls and "
                "loss_rpn_loc stopped being finite; lower the learning rate."
            ) from error

    @classmethod
    def build_model(cls, cfg: CfgNode) -> nn.Module:
        if asks_for_da(cfg) and cfg.MODEL.META_ARCHITECTURE == "GeneralizedRCNN":
            raise ConfigError("NORM DA needs MODEL.META_ARCHITECTURE AutoDIALRCNN or GCISGRCNN.")
        return super().build_model(cfg)

    @classmethod
    def build_optimizer(cls, cfg: CfgNode, model: nn.Module) -> torch.optim.Optimizer:
        solver = cfg.SOLVER
        kinds: dict[str, Any] = {
            "SGD": (torch.optim.SGD, {"momentum": solver.MOMENTUM, "nesterov": solver.NESTEROV}),
            "AdamW": (torch.optim.AdamW, {}),
        }
        if solver.OPTIMIZER not in kinds:
            raise ConfigError(f"SOLVER.OPTIMIZER is {solver.OPTIMIZER}, but must be SGD or AdamW.")
        if not solver.BACKBONE_LR_FACTOR:
            pretrained_part(model).requires_grad_(False)
        alphas = {layer.alpha for layer in da_layers(model).values()}
        pretrained = set(pretrained_part(model).parameters()) - alphas
        stock_groups = get_default_optimizer_params(
            model,
            solver.BASE_LR,
            solver.WEIGHT_DECAY,
            solver.WEIGHT_DECAY_NORM,
            solver.BIAS_LR_FACTOR,
            solver.WEIGHT_DECAY_BIAS,
            overrides={"alpha": {"weight_decay": 0.0}},
        )
        groups = defaultdict(list)
        for group in stock_groups:
            for parameter in group["params"]:
                factor = solver.BACKBONE_LR_FACTOR if parameter in pretrained else 1
                groups[group["lr"] * factor, group["weight_decay"]].append(parameter)
        kind, options = kinds[solver.OPTIMIZER]
        optimiser = maybe_add_gradient_clipping(cfg, kind)(
            [
                {"params": own, "lr": lr, "weight_decay": decay}
                for (lr, decay), own in groups.items()
            ],
            lr=solver.BASE_LR,
            **options,
            **fused_if_possible(kind),
        )
        keep_own_kernel(optimiser)
        return optimiser

    @classmethod
    def build_train_loader(cls, cfg: CfgNode) -> Iterator[list[Record]]:
        return training_batches(cfg)

    @classmethod
    def build_test_loader(cls, cfg: CfgNode, dataset_name: str) -> Any:
        return build_detection_test_loader(cfg, dataset_name, mapper=Mapper(cfg, False))

    @classmethod
    def build_evaluator(cls, cfg: CfgNode, dataset_name: str) -> FreshCOCOEvaluator:
        return FreshCOCOEvaluator(dataset_name, str(Path(cfg.OUTPUT_DIR, "inference")))
