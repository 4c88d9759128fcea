"""`gcisg train` for detection."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode
from detectron2.utils.env import seed_all_rng
from detectron2.utils.events import CommonMetricPrinter

from gcisg_plugins.data import DetectionSet
from gcisg_plugins.detection.config import load_config, override
from gcisg_plugins.detection.datasets import register_set
from gcisg_plugins.detection.hooks import ProgressHook
from gcisg_plugins.detection.inference import TrainedDetector
from gcisg_plugins.detection.trainer import Trainer
from gcisg_plugins.training.files import write_text
from gcisg_plugins.training.runs import Run

load = TrainedDetector


class _RunTrainer(Trainer):
    kept_checkpoints = 1

    def build_writers(self) -> list[Any]:
        return [w for w in super().build_writers() if not isinstance(w, CommonMetricPrinter)]


def _set_steps(cfg: CfgNode, steps: int) -> None:
    solver, ratio = cfg.SOLVER, steps / cfg.SOLVER.MAX_ITER
    solver.STEPS = tuple(sorted({round(step * ratio) for step in solver.STEPS} - {0, steps}))
    solver.WARMUP_ITERS, solver.MAX_ITER = round(solver.WARMUP_ITERS * ratio), steps


def prepare(
    run: Run, config: Path, source: DetectionSet, steps: int | None, settings: Mapping[str, str]
) -> Callable[[], None]:
    """Build and load all that training needs, without writing, and return what runs it."""
    cfg = load_config(config)
    if steps is not None:
        _set_steps(cfg, steps)
    cfg.SEED, cfg.OUTPUT_DIR = run.seed, str(run.folder)
    cfg.DATASETS.TRAIN, cfg.DATASETS.TEST = (run.source,), ()
    cfg.DATASETS.TARGET = (run.target,) if run.target else ()
    cfg.DATASETS.CLASSES, cfg.MODEL.ROI_HEADS.NUM_CLASSES = run.class_spec, len(run.classes)
    override(cfg, [part for pair in settings.items() for part in pair])
    for key in ("WEIGHTS", "GUIDE_WEIGHTS"):
        if Path(cfg.MODEL[key]).is_file():
            cfg.MODEL[key] = str(Path(cfg.MODEL[key]).absolute())
    run.steps, run.seed, full_config = cfg.SOLVER.MAX_ITER, cfg.SEED, cfg.dump()

    cfg.DATASETS.TRAIN = (register_set(source, "train", cfg.MODEL.MASK_ON),)
    logging.getLogger("detectron2").setLevel(logging.INFO)  # or DefaultTrainer logs to stdout
    seed_all_rng(run.seed)
    trainer = _RunTrainer(cfg)
    trainer.resume_or_load()
    trainer.register_hooks([ProgressHook(run.curves_file)])

    def train() -> None:
        write_text(run.config_file, full_config)
        trainer.train()
        for path in run.folder.glob("model_*.pth"):
            if path != run.checkpoint:
                path.unlink()

    return train
