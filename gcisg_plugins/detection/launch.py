"""Detectron2's own command line and launcher, for `tools/train_net.py`."""

import argparse
from pathlib import Path
from typing import Any

import torch
from detectron2.engine import default_argument_parser, default_setup, launch
from detectron2.evaluation import verify_results
from detectron2.utils import comm

from gcisg_plugins.detection.config import load_config
from gcisg_plugins.detection.datasets import with_registered_sets
from gcisg_plugins.detection.inference import load_student
from gcisg_plugins.detection.trainer import Trainer
from gcisg_plugins.errors import UserError, without_traceback
from gcisg_plugins.training.files import write_text
from gcisg_plugins.training.runs import last_checkpoint
from gcisg_plugins.training.shipped import find_config


def run(args: argparse.Namespace) -> Any:
    cfg = load_config(args.config_file, args.opts)
    latest = last_checkpoint(Path(cfg.OUTPUT_DIR))
    if latest and not (args.resume or args.eval_only):
        raise UserError(f"{cfg.OUTPUT_DIR} holds a run; add --resume, or set another OUTPUT_DIR.")
    saved_config = Path(cfg.OUTPUT_DIR, "config.yaml")
    if args.eval_only and saved_config.is_file() and not cfg.DATASETS.CLASSES:
        cfg.DATASETS.CLASSES = load_config(saved_config).DATASETS.CLASSES
    logged = cfg.clone()
    if args.eval_only and latest:  # default_setup would overwrite the run's config.yaml
        logged.OUTPUT_DIR = str(Path(cfg.OUTPUT_DIR, "inference"))
    default_setup(logged, args)
    # Without a class list, the training set's is needed to read the validation set by name.
    ready = with_registered_sets(cfg, training=not (args.eval_only and cfg.DATASETS.CLASSES))
    if args.eval_only:
        checkpoint = str(latest) if args.resume and latest else cfg.MODEL.WEIGHTS
        results = Trainer.test(ready, load_student(ready, checkpoint))
        if comm.is_main_process():
            verify_results(ready, results)
        return results
    if comm.is_main_process():
        cfg.DATASETS.CLASSES = ready.DATASETS.CLASSES
        cfg.MODEL.ROI_HEADS.NUM_CLASSES = ready.MODEL.ROI_HEADS.NUM_CLASSES
        write_text(saved_config, cfg.dump())
    trainer = Trainer(ready)
    trainer.resume_or_load(resume=args.resume)
    return trainer.train()


def main() -> None:
    parser = default_argument_parser()
    parser.add_argument("--config", dest="config_file", help="a file, or a shipped config's name")
    args = parser.parse_args()
    if not args.config_file:
        parser.error("--config is required")
    with without_traceback():
        if args.num_gpus > max(1, torch.cuda.device_count()):
            found = torch.cuda.device_count()
            raise UserError(f"--num-gpus is {args.num_gpus}, but this machine has {found}.")
        args.config_file = str(find_config(args.config_file))
        launch(run, args.num_gpus, args.num_machines, args.machine_rank, args.dist_url, (args,))
