"""Hooks that set the learning rate and watch training."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from gcisg_plugins.errors import ConfigError
from gcisg_plugins.mm.model import finite_logged_losses, unwrapped
from gcisg_plugins.training.progress import Progress

_SHAPES: dict[str, Callable[[float], float]] = {
    "constant": lambda progress: 1.0,
    "cosine": lambda progress: (1 + math.cos(math.pi * progress)) / 2,
    "annealed": lambda progress: (1 + 10 * progress) ** -0.75,  # AutoDIAL's
}


@HOOKS.register_module()
class RateScheduleHook(Hook):
    """Set the rate from the share of training done, so that it fits any number of steps."""

    priority = "HIGHEST"

    def __init__(self, shape: str = "cosine", warmup: float = 0.0) -> None:
        if shape not in _SHAPES:
            raise ConfigError(f"shape is {shape!r}, but must be one of {', '.join(_SHAPES)}.")
        self.shape, self.warmup = shape, warmup

    def before_train(self, runner: Runner) -> None:
        if runner.param_schedulers:
            raise ConfigError("To use param_scheduler, set default_hooks.schedule to None.")

    def before_train_iter(self, runner: Runner, *_: Any, **__: Any) -> None:
        factor = _SHAPES[self.shape](runner.iter / runner.max_iters)
        factor *= min(1, (runner.iter + 1) / max(1, self.warmup * runner.max_iters))
        for group in runner.optim_wrapper.param_groups:
            group["lr"] = group.setdefault("initial_lr", group["lr"]) * factor


@HOOKS.register_module()
class MonitorHook(Hook):
    """Log CKA to the guide and each DA-layer's alpha, through the runner's visualizer."""

    def __init__(self, interval: int = 200) -> None:
        self.interval = interval

    @master_only
    def after_train_iter(self, runner: Runner, *_: Any, **__: Any) -> None:
        if self.every_n_train_iters(runner, self.interval) or self.is_last_train_iter(runner):
            model = unwrapped(runner.model)
            if measures := model.recipe.measures(model):
                runner.visualizer.add_scalars(measures, step=runner.iter + 1)
                runner.logger.info("  ".join(f"{k}: {v:.3f}" for k, v in measures.items()))


class ProgressHook(Hook):
    """Print progress and time left, keep a run's loss curves, and stop if a loss diverges."""

    def __init__(self, curves_file: Path) -> None:
        self._curves_file = curves_file

    def before_train(self, runner: Runner) -> None:
        self._progress = Progress(self._curves_file, runner.iter, runner.max_iters)

    def after_train_iter(self, runner: Runner, **_: Any) -> None:
        self._progress.after_step(runner.iter + 1, finite_logged_losses(runner.iter + 1))
