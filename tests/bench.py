"""Tiny generated datasets, and the `gcisg` command run on them in this process."""

import contextlib
import io
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import pytest

from gcisg_plugins.cli import main
from gcisg_plugins.data import write_scenes
from gcisg_plugins.training.runs import Run
from gcisg_plugins.training.weights import read_checkpoint, tensors_in

ROOT = Path(__file__).parents[1]
HAS_DETECTRON2 = find_spec("detectron2") is not None  # the latest stack has no build of it
TASKS = {"det": "detection", "seg": "segmentation", "cls": "classification"}
SMALL = {
    "det": "INPUT.MIN_SIZE_TRAIN=(64,) INPUT.MIN_SIZE_TEST=64 INPUT.ZOOMED_CROP.SIZE=64 "
    "SOLVER.IMS_PER_BATCH=2 MODEL.RPN.POST_NMS_TOPK_TEST=20 MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE=8",
    "seg": "train_dataloader.batch_size=2 model.data_preprocessor.size=(56,56) "
    "train_dataloader.dataset.pipeline.2.size=56 train_dataloader.dataset.pipeline.2.short_edge=64 "
    "test_dataloader.dataset.pipeline.1.scale=(96,64)",
    "cls": "train_dataloader.batch_size=4 model.size=32",
}


def skip_without_host(config):
    if "_det_" in config and not HAS_DETECTRON2:
        pytest.skip("needs Detectron2")


def gcisg(*arguments):
    """Return what the command printed to stdout. A failure raises SystemExit with its message."""
    if arguments[0] == "train":
        skip_without_host(str(arguments[1]))
    with (
        patch.object(sys, "argv", ["gcisg", *map(str, arguments)]),
        contextlib.redirect_stdout(io.StringIO()) as stdout,
    ):
        try:
            main()
        except SystemExit as stop:
            if stop.code:
                raise
    return stdout.getvalue()


def python(*arguments, cwd=None, **environment):
    """Run another interpreter to its end, and return what it printed."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "OMP_NUM_THREADS": "1", **environment},
        text=True,
        capture_output=True,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout + done.stderr


def weights_of(folder):
    return tensors_in(read_checkpoint(Run.open(folder).checkpoint))


class Bench:
    def __init__(self, root, imagenet_file):
        self.root, self.imagenet_file = root, imagenet_file

    def scenes(self, kind, style):
        folder = self.root / f"{kind}-{style}"
        if not folder.exists():
            write_scenes(folder, TASKS[kind], style, 8, seed=0, size=(96, 64))
        return folder

    def arguments(self, config, out, *extra, steps=2):
        """For `gcisg`. Later arguments win, so `extra` can replace any of these."""
        method, kind, _ = config.split("_")
        weights = "MODEL.WEIGHTS" if kind == "det" else "model.pretrained"
        arguments = ["train", config, "--source", self.scenes(kind, "synthetic"), "--out", out]
        if method in ("autodial", "adapt"):
            arguments += ["--target", self.scenes(kind, "real")]
        if method not in ("strong", "adapt"):
            arguments += [f"{weights}={self.imagenet_file}"]
        return [*arguments, "--steps", steps, *SMALL[kind].split(), *extra]

    def train(self, config, out, *extra, steps=2):
        gcisg(*self.arguments(config, out, *extra, steps=steps))
        return out

    def run(self, config):
        """A finished run that tests share, and must not change."""
        out = self.root / config
        if not out.exists():
            self.train(config, out, "--val", self.scenes(config.split("_")[1], "real"), steps=3)
        return out
