"""Run folders of released versions, with each tensor's shape kept and its values left out.

With a release checked out, `python -m tests.stored.hollow OUT` writes that release's folders.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import torch
from torch.utils._pytree import tree_map_only

from gcisg_plugins.training.runs import Run
from gcisg_plugins.training.weights import read_checkpoint
from tests.bench import Bench

CONFIGS = [
    f"{method}_{kind}_small" for method in ("gcisg", "adapt") for kind in ("det", "seg", "cls")
]


def _rewrite_tensors(folder, change):
    path = Run.open(folder).checkpoint
    checkpoint = read_checkpoint(path)
    torch.save(tree_map_only(torch.Tensor, lambda t: change(t) if t.ndim else t, checkpoint), path)


def filled(stored, folder):
    """Copy a stored run, with small positive noise for its values."""
    shutil.copytree(stored, folder)
    _rewrite_tensors(folder, lambda hollow: 1e-3 * torch.rand(hollow.shape))
    return folder


def _store(out):
    zero = torch.zeros(())
    with tempfile.TemporaryDirectory() as home:
        bench = Bench(Path(home), "hf://timm/resnet18.tv_in1k")
        for config in CONFIGS:
            extra = ["model.size=28"] * (config == "adapt_cls_small")
            run = Run.open(bench.train(config, Path(home, config), *extra, steps=3))
            folder = out / config
            folder.mkdir(parents=True)
            shutil.copy(run.checkpoint, folder)
            for name in ("run.json", "last_checkpoint", "losses.jsonl", run.config_file.name):
                (folder / name).write_text((run.folder / name).read_text().replace(home, "/data"))
            _rewrite_tensors(folder, lambda tensor: zero.expand(tensor.shape))


if __name__ == "__main__":
    _store(Path(sys.argv[1]))
