"""Read `hf://` weights, and write checkpoints that are whole and hold only data."""

from pathlib import Path
from typing import Any

from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import CheckpointLoader, Runner
from mmengine.runner.checkpoint import weights_to_cpu

from gcisg_plugins.mm.model import unwrapped
from gcisg_plugins.training.files import write_text
from gcisg_plugins.training.weights import HUB, read_checkpoint, write_checkpoint


@CheckpointLoader.register_scheme(prefixes=HUB, force=True)
def _load_data_only(filename: str, map_location: object = None) -> dict[str, Any]:
    checkpoint = read_checkpoint(filename)
    if isinstance(checkpoint.get("meta"), dict):
        checkpoint["meta"].pop("config", None)  # Runner.resume would run it as Python
    if "message_hub" in checkpoint:
        checkpoint["message_hub"]["log_scalars"] = {}
    return checkpoint


def load_local_files_as_data() -> None:
    """Make this process's MMEngine read local checkpoints without running code from them."""
    CheckpointLoader.register_scheme(prefixes="", loader=_load_data_only, force=True)


@HOOKS.register_module()
class WholeCheckpointHook(Hook):
    """Stands in for `CheckpointHook`, which deletes the old file and then writes the new in place.

    Keeps the last checkpoint alone, and never a best one: choosing that takes real labels.
    """

    priority = "VERY_LOW"

    def __init__(self, interval: int = 1000, by_epoch: bool = False) -> None:
        self.interval = interval  # by_epoch is taken only because the runner's defaults pass it

    def after_train_iter(self, runner: Runner, *_: Any, **__: Any) -> None:
        if self.every_n_train_iters(runner, self.interval) or self.is_last_train_iter(runner):
            self._save(runner)

    @master_only
    def _save(self, runner: Runner) -> None:
        meta = {
            "epoch": 0,
            "iter": runner.iter + 1,
            "seed": runner.seed,
            "dataset_meta": getattr(runner.train_dataloader.dataset, "metainfo", None),
        }
        checkpoint = {
            "meta": meta,
            "state_dict": weights_to_cpu(unwrapped(runner.model).state_dict()),
            "optimizer": runner.optim_wrapper.state_dict(),
            "message_hub": {"log_scalars": {}, "runtime_info": {}, "resumed_keys": {}},
        }
        if runner.param_schedulers:
            checkpoint["param_schedulers"] = [each.state_dict() for each in runner.param_schedulers]
        runner.call_hook("before_save_checkpoint", checkpoint=checkpoint)
        path = Path(runner.work_dir, f"iter_{runner.iter + 1}.pth")
        write_checkpoint(checkpoint, path)
        write_text(path.with_name("last_checkpoint"), str(path))
        for older in path.parent.glob("iter_*.pth"):
            step = older.stem.removeprefix("iter_")
            if step.isdigit() and int(step) <= runner.iter:
                older.unlink()
