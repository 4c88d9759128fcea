"""Tiny real runs of each task, trained once for all the tests that measure them."""

from functools import cache
from pathlib import Path

from gcisg_plugins.cli.train import Request, train_run
from gcisg_plugins.data import write_scenes
from tests.bench import skip_without_host

SIZE = (96, 64)
_SMALL = {
    "classification": ("cls", ["model.size=64", "train_dataloader.batch_size=4"]),
    "segmentation": (
        "seg",
        [
            "train_dataloader.batch_size=2",
            "train_dataloader.dataset.pipeline.2.size=64",
            "train_dataloader.dataset.pipeline.2.short_edge=64",
            "model.data_preprocessor.size=(64,64)",
            "val_dataloader.dataset.pipeline.1.scale=(96,64)",
            "test_dataloader.dataset.pipeline.1.scale=(96,64)",
        ],
    ),
    "detection": (
        "det",
        [
            "SOLVER.IMS_PER_BATCH=2",
            "INPUT.MIN_SIZE_TRAIN=(64,)",
            "INPUT.MIN_SIZE_TEST=64",
            "INPUT.ZOOMED_CROP.SIZE=64",
            "MODEL.RPN.POST_NMS_TOPK_TEST=20",
        ],
    ),
}
TASKS = tuple(_SMALL)


@cache
def tiny_run(root: Path, task: str, method: str = "autodial", *settings: str) -> Path:
    """`root` is pytest's base folder. Copy the run before changing it."""
    home, (short, small) = root / "measured" / task, _SMALL[task]
    config = f"{method}_{short}_small"
    skip_without_host(config)
    source, real = home / "source", home / "real"
    if not home.exists():
        write_scenes(source, task, "synthetic", 8, 0, SIZE)
        write_scenes(real, task, "real", 6, 1, SIZE)
    out = home / f"{method}{len(list(home.iterdir()))}"
    target = real if method == "autodial" else None
    request = Request(config, out, source, target, [real], [], [], 0)
    train_run(request, 2, [*small, *settings], resume=False)
    return out
