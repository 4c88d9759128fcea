"""Writing generated street scenes as datasets, for the demo and for tests."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from gcisg_plugins.data.datasets import Task
from gcisg_plugins.data.scene_styles import Style, paint, paint_mask
from gcisg_plugins.data.street_scene import OBJECT_CLASSES, SCENE_CLASSES, Shape, portrait, street

_DETECTED_CLASSES = ("car", "person")

_Scene: TypeAlias = tuple[str, list[Shape], Image.Image]


def write_scenes(
    root: Path | str,
    task: Task,
    style: Style,
    count: int,
    seed: int,
    size: tuple[int, int] = (192, 128),
) -> Path:
    """Write `count` labelled scenes of `size` (width, height) under `root`, and return `root`.

    One seed gives the same shapes in both styles.
    """
    root = Path(root)

    def scenes() -> Iterator[_Scene]:
        for index in range(count):
            rng = np.random.default_rng([seed, index])
            if task == "classification":
                shapes = portrait(rng, size, OBJECT_CLASSES[index % len(OBJECT_CLASSES)])
            else:
                shapes = street(rng, size)
            yield f"{index:06d}", shapes, paint(rng, shapes, size, style)

    write = {
        "detection": _write_voc if style == "synthetic" else _write_coco,
        "segmentation": _write_masks,
        "classification": _write_class_folders,
    }[task]
    root.mkdir(parents=True, exist_ok=True)
    write(root, scenes())
    return root


def _write_voc(root: Path, scenes: Iterable[_Scene]) -> None:
    for stem, shapes, image in scenes:
        _save_photo(image, root / "JPEGImages", stem)
        objects = "".join(
            f"  <object><name>{shape.name}</name><bndbox><xmin>{x0 + 1}</xmin><ymin>{y0 + 1}</ymin>"
            f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>\n"
            for shape, (x0, y0, x1, y1) in _boxes(shapes, image.size)
        )
        size = f"<size><width>{image.width}</width><height>{image.height}</height></size>"
        text = (
            f"<annotation>\n  <filename>{stem}.jpg</filename>\n  {size}\n{objects}</annotation>\n"
        )
        _new_file(root / "Annotations", f"{stem}.xml").write_text(text)


def _write_coco(root: Path, scenes: Iterable[_Scene]) -> None:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, (stem, shapes, image) in enumerate(scenes, start=1):
        _save_photo(image, root / "images", stem)
        width, height = image.size
        images.append(
            {"id": image_id, "file_name": f"{stem}.jpg", "width": width, "height": height}
        )
        for shape, (x0, y0, x1, y1) in _boxes(shapes, image.size):
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": _DETECTED_CLASSES.index(shape.name) + 1,
                    "bbox": [x0, y0, x1 - x0, y1 - y0],
                    "area": (x1 - x0) * (y1 - y0),
                    "iscrowd": 0,
                    "segmentation": [shape.outline.clip(0, image.size).round(2).ravel().tolist()],
                }
            )
    categories = [{"id": i, "name": name} for i, name in enumerate(_DETECTED_CLASSES, start=1)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (root / "annotations.json").write_text(json.dumps(document))


def _write_masks(root: Path, scenes: Iterable[_Scene]) -> None:
    (root / "classes.txt").write_text("\n".join(SCENE_CLASSES) + "\n")
    for stem, shapes, image in scenes:
        _save_photo(image, root / "images", stem)
        paint_mask(shapes, image.size).save(_new_file(root / "masks", f"{stem}.png"))


def _write_class_folders(root: Path, scenes: Iterable[_Scene]) -> None:
    for stem, shapes, image in scenes:
        _save_photo(image, root / shapes[-1].name, stem)


def _boxes(shapes: list[Shape], size: tuple[int, int]) -> Iterator[tuple[Shape, list[int]]]:
    for shape in shapes:
        if shape.name in _DETECTED_CLASSES:
            # The pixel that holds the far corner is painted too.
            corners = np.floor(shape.bounds).astype(int) + np.array([0, 0, 1, 1])
            yield shape, corners.clip(0, size * 2).tolist()


def _save_photo(image: Image.Image, directory: Path, stem: str) -> None:
    image.save(_new_file(directory, f"{stem}.jpg"), quality=95, subsampling=0)


def _new_file(directory: Path, name: str) -> Path:
    directory.mkdir(exist_ok=True)
    return directory / name
