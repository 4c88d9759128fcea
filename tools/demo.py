#!/usr/bin/env python
"""Train a baseline and GCISG on generated street scenes, and score both on another style."""

import shutil
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from gcisg_plugins.cli.commands import app
from gcisg_plugins.cli.hosts import load_model
from gcisg_plugins.data import draw_boxes, draw_caption, list_images, load_image, write_scenes

METHODS = ("baseline", "gcisg")
STEPS = 300
SETTINGS = [
    "INPUT.MIN_SIZE_TRAIN=(128,)",
    "INPUT.MIN_SIZE_TEST=128",
    "INPUT.ZOOMED_CROP.SIZE=128",
    "INPUT.ZOOMED_CROP.ZOOM=(1.0,1.3)",
    "MODEL.ANCHOR_GENERATOR.SIZES=[[12,20],[32,48],[72,110]]",
    "MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE=24",
    "MODEL.RPN.POST_NMS_TOPK_TEST=50",
]


def gcisg(*arguments: object) -> None:
    app([str(each) for each in arguments], standalone_mode=False)


def detections(run: Path, photos: list[np.ndarray]) -> np.ndarray:
    model, pictures = load_model(run), []
    for photo in photos:
        found = model.predict(photo)
        sure = found.scores >= 0.5
        large = photo.repeat(2, 0).repeat(2, 1)
        pictures.append(
            draw_boxes(large, 2 * found.xyxy[sure], found.labels[sure], model.run.classes)
        )
    return draw_caption(np.hstack(pictures), run.name)


def main(out: Path) -> None:
    for name in ("synthetic", "real", *METHODS):
        shutil.rmtree(out / name, ignore_errors=True)
    source = write_scenes(out / "synthetic", "detection", "synthetic", 400, seed=0)
    real = write_scenes(out / "real", "detection", "real", 100, seed=1)
    runs = [out / method for method in METHODS]
    for run in runs:
        print(f"\n== {run.name} ==", flush=True)
        data = ["--source", source, "--val", real, "--out", run]
        gcisg("train", f"{run.name}_det_small", *data, "--steps", STEPS, *SETTINGS)
    photos = [load_image(path) for path in list_images(real, None)[:3]]
    Image.fromarray(np.vstack([detections(run, photos) for run in runs])).save(
        out / "detections.png"
    )
    print(f"\nDetections: {out / 'detections.png'}")
    gcisg("report", *runs, "--out", out / "report.html", "--images", 50)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "output/demo"))
