"""Hooks that watch training. Nothing depends on them for correctness."""

from pathlib import Path

from detectron2.engine import HookBase
from detectron2.utils.registry import Registry

from gcisg_plugins.training.progress import Progress

HOOK_REGISTRY = Registry("HOOK")
"""Detectron2 has no registry of hooks; this one lets a script look ours up by name."""


@HOOK_REGISTRY.register()
class MonitorHook(HookBase):
    """Log CKA to the guide and each DA-layer's alpha, through the trainer's own writers."""

    def __init__(self, period: int = 200) -> None:
        self._period = period

    def after_step(self) -> None:
        step = self.trainer.iter + 1
        if step % self._period == 0 or step == self.trainer.max_iter:
            model = getattr(self.trainer.model, "module", self.trainer.model)
            self.trainer.storage.put_scalars(**model.recipe.measures(model), smoothing_hint=False)


class ProgressHook(HookBase):
    """Print progress and time left, and keep a run's loss curves."""

    def __init__(self, curves_file: Path) -> None:
        self._curves_file = curves_file

    def before_train(self) -> None:
        self._progress = Progress(self._curves_file, self.trainer.start_iter, self.trainer.max_iter)

    def after_step(self) -> None:
        latest = self.trainer.storage.latest()
        losses = {name: latest[name][0] for name in latest if name.startswith("loss_")}
        self._progress.after_step(self.trainer.iter + 1, losses)
