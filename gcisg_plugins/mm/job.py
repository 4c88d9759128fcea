"""The part of `gcisg train` that segmentation and classification share."""

import argparse
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

from mmengine.config import Config, DictAction
from mmengine.logging import MMLogger
from mmengine.runner import Runner

from gcisg_plugins.errors import ConfigError
from gcisg_plugins.mm.checkpoints import load_local_files_as_data
from gcisg_plugins.mm.hooks import ProgressHook
from gcisg_plugins.training.files import write_text
from gcisg_plugins.training.runs import Run, last_checkpoint

_STEP_KEYS = ("begin", "end", "T_max", "step_size")


def load_config(path: Path, of_a_run: bool = False) -> Config:
    try:
        return Config.fromfile(path, use_environment_variables=not of_a_run)
    except Exception as error:  # a config is a program, and can raise anything
        cause = str(error).partition("\n")[0].rstrip(".")
        raise ConfigError(f"{path} is not a usable MMEngine config: {cause}.") from error


def override(cfg: Config, settings: Mapping[str, str]) -> None:
    """Apply KEY=VALUE settings, read as the host's --cfg-options are."""
    for key in settings:
        if key.partition(".")[0] not in (*cfg, "load_from", "custom_hooks", "param_scheduler"):
            raise ConfigError(f"The config has no key {key}.")
    parsed = argparse.Namespace()
    DictAction([], "values")(None, parsed, [f"{key}={value}" for key, value in settings.items()])
    cfg.merge_from_dict(parsed.values)


def _set_steps(cfg: Config, steps: int) -> None:
    schedulers = cfg.get("param_scheduler") or []
    ratio = steps / (cfg.train_cfg.get("max_iters") or steps)
    for each in schedulers if isinstance(schedulers, list) else [schedulers]:
        each.update({key: round(each[key] * ratio) for key in _STEP_KEYS if key in each})
        if "end" in each:
            each.end = max(each.end, each.get("begin", 0) + 2)
        if "milestones" in each:
            each.milestones = [round(step * ratio) for step in each.milestones]
    cfg.train_cfg.max_iters = steps


def prepare(
    run: Run, cfg: Config, steps: int | None, settings: Mapping[str, str]
) -> Callable[[], None]:
    """Finish a config whose model and dataset are set, and return what trains it."""
    if cfg.train_cfg.get("type") not in ("IterBasedTrainLoop", "TargetStreamLoop"):
        raise ConfigError("gcisg train counts steps; set train_cfg.type to IterBasedTrainLoop.")
    cfg.train_cfg.update(type="TargetStreamLoop", target=run.target)
    if steps is not None:
        _set_steps(cfg, steps)
    hooks = cfg.setdefault("default_hooks", {})
    interval = (hooks.get("checkpoint") or {}).get("interval", 1000)
    cfg.default_hooks.checkpoint = {"type": "WholeCheckpointHook", "interval": interval}
    cfg.default_hooks.pop("visualization", None)
    cfg.randomness = {**cfg.get("randomness", {}), "seed": run.seed}
    cfg.work_dir, cfg.resume = str(run.folder), False
    override(cfg, settings)
    if Path(cfg.model.get("pretrained") or "").is_file():
        cfg.model.pretrained = str(Path(cfg.model.pretrained).absolute())
    run.seed, full_config = cfg.randomness.seed, cfg.pretty_text

    for key in ("val", "test"):
        cfg[f"{key}_cfg"] = cfg[f"{key}_dataloader"] = cfg[f"{key}_evaluator"] = None
    if latest := last_checkpoint(run.folder):
        cfg.load_from, cfg.resume = str(latest), True
    load_local_files_as_data()
    cfg.experiment_name = uuid4().hex  # the host shares its logger and state by this name
    if cfg.get("visualizer"):
        cfg.visualizer.name = cfg.experiment_name
    runner = _QuietRunner.from_cfg(cfg)
    runner.register_hook(ProgressHook(run.curves_file))
    run.steps = runner.max_iters

    def train() -> None:
        write_text(run.config_file, full_config)
        runner.train()

    return train


class _QuietRunner(Runner):
    """Logs to its file alone, and leaves writing the config to `prepare`."""

    def build_logger(self, *args: Any, **options: Any) -> MMLogger:
        logger = super().build_logger(*args, **options)
        logger.handlers = [h for h in logger.handlers if isinstance(h, logging.FileHandler)]
        return logger

    def dump_config(self) -> None:
        pass
