"""The command line of `tools/train.py` and `tools/test.py`: mmseg's own, with bare names."""

import argparse
from pathlib import Path

from mmengine.config import Config, DictAction
from mmengine.runner import Runner

from gcisg_plugins.errors import UserError
from gcisg_plugins.mm.checkpoints import load_local_files_as_data
from gcisg_plugins.mm.job import load_config
from gcisg_plugins.mm.model import unwrapped
from gcisg_plugins.training.runs import last_checkpoint
from gcisg_plugins.training.shipped import find_config
from gcisg_plugins.training.weights import load_into, read_checkpoint, tensors_in


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser()
    parser.add_argument("config", help="a file, or a shipped config's name")
    parser.add_argument("--work-dir")
    parser.add_argument("--cfg-options", nargs="+", action=DictAction, default={})
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    return parser


def _config(args: argparse.Namespace) -> Config:
    path = find_config(args.config)
    cfg = load_config(path)
    cfg.merge_from_dict(args.cfg_options)
    cfg.launcher = args.launcher
    cfg.work_dir = args.work_dir or cfg.get("work_dir") or str(Path("work_dirs", path.stem))
    load_local_files_as_data()
    return cfg


def train() -> None:
    parser = _parser()
    parser.add_argument("--resume", action="store_true")
    parser.add_argument("--amp", action="store_true", help="float16 with loss scaling, on a GPU")
    args = parser.parse_args()
    cfg = _config(args)
    if latest := last_checkpoint(Path(cfg.work_dir)):
        if not (args.resume or cfg.get("resume")):
            raise UserError(f"{cfg.work_dir} holds a run; add --resume, or set another --work-dir.")
        cfg.load_from, cfg.resume = str(latest), True
    if args.amp:
        cfg.optim_wrapper.update(type="AmpOptimWrapper", loss_scale="dynamic")
    Runner.from_cfg(cfg).train()


def test() -> None:
    parser = _parser()
    parser.add_argument("checkpoint")
    args = parser.parse_args()
    cfg = _config(args)
    cfg.load_from, cfg.resume = None, False
    runner = Runner.from_cfg(cfg)
    # The host would score whatever part of the checkpoint fits.
    state = tensors_in(read_checkpoint(args.checkpoint))
    load_into(unwrapped(runner.model), state, args.checkpoint, except_under=("recipe.",))
    runner.test()
