"""`gcisg predict`: results for each readable image, whatever becomes of the others."""

import csv
import io
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gcisg_plugins.cli.hosts import load_model
from gcisg_plugins.data import (
    ImageRef,
    class_palette,
    draw_boxes,
    draw_caption,
    draw_mask,
    list_images,
    load_image,
)
from gcisg_plugins.errors import DataError, UserError
from gcisg_plugins.training.files import replaced_atomically, write_json, write_text
from gcisg_plugins.training.progress import counted
from gcisg_plugins.training.trained import Detections

_MARK = "predicted_classes.txt"


def _names(images: list[ImageRef], root: Path) -> list[tuple[Path, Path]]:
    """Each image's path below `root`, and the same less its suffix unless that would clash."""
    names = [
        image.relative_to(root) if isinstance(image, Path) else Path(f"{number:06}")
        for number, image in enumerate(images)
    ]
    stems = Counter(str(name.with_suffix("")).casefold() for name in names)
    return [
        (name, name.with_suffix("") if stems[str(name.with_suffix("")).casefold()] == 1 else name)
        for name in names
    ]


def _save(picture: Image.Image, path: Path) -> None:
    with replaced_atomically(path, durable=False) as file:
        picture.save(file, Image.registered_extensions()[path.suffix], quality=90)


def _as_text_cell(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


class _Results:
    def __init__(self, out: Path, classes: list[str], threshold: float) -> None:
        self._out, self._classes, self._threshold = out, classes, threshold
        self._images: list[dict[str, Any]] = []
        self._boxes: list[dict[str, Any]] = []
        self._rows: list[tuple[str, str, str]] = []

    def add(self, name: Path, stem: Path, image: np.ndarray, prediction: Any) -> None:
        if isinstance(prediction, Detections):
            overlay = self._add_boxes(name, image, prediction)
        elif prediction.ndim == 2:
            mask = Image.fromarray(prediction)
            mask.putpalette(class_palette(len(self._classes)).tobytes())
            _save(mask, self._out / "masks" / f"{stem}.png")
            overlay = draw_mask(image, prediction)
        else:
            best, confidence = self._classes[prediction.argmax()], prediction.max()
            cells = (_as_text_cell(name.as_posix()), _as_text_cell(best), f"{confidence:.4f}")
            self._rows.append(cells)
            overlay = draw_caption(image, f"{best} {confidence:.0%}")
        _save(Image.fromarray(overlay), self._out / "overlays" / f"{stem}.jpg")

    def _add_boxes(self, name: Path, image: np.ndarray, found: Detections) -> np.ndarray:
        number, (height, width) = len(self._images) + 1, image.shape[:2]
        self._images.append(
            {"id": number, "file_name": name.as_posix(), "width": width, "height": height}
        )
        for index, (left, top, right, bottom) in enumerate(found.xyxy.tolist()):
            box = {
                "id": len(self._boxes) + 1,
                "image_id": number,
                "category_id": int(found.labels[index]) + 1,
                "bbox": [round(value, 2) for value in (left, top, right - left, bottom - top)],
                "area": round((right - left) * (bottom - top), 2),
                "iscrowd": 0,
                "score": round(float(found.scores[index]), 4),
            }
            if found.outlines is not None:
                box["segmentation"] = found.outlines[index]
            self._boxes.append(box)
        sure = found.scores >= self._threshold
        return draw_boxes(
            image, found.xyxy[sure], found.labels[sure], self._classes, found.scores[sure]
        )

    def save(self) -> None:
        if self._images:
            categories = [{"id": n, "name": name} for n, name in enumerate(self._classes, 1)]
            content = {"images": self._images, "annotations": self._boxes, "categories": categories}
            write_json(self._out / "predictions.json", {"info": {}, **content})
        if self._rows:
            text = io.StringIO()
            csv.writer(text).writerows([("image", "class", "confidence"), *self._rows])
            write_text(self._out / "predictions.csv", "\ufeff" + text.getvalue())  # BOM: for Excel


def predict_images(run: Path, source: Path, out: Path, threshold: float) -> str:
    source, out = source.absolute(), out.absolute()
    taken = [
        name
        for name in ("overlays", "masks", "predictions.json", "predictions.csv")
        if (out / name).exists()
    ]
    if taken and not (out / _MARK).is_file():
        raise UserError(f"{out / taken[0]} is not from `gcisg predict`; choose another --out.")
    ours = (out / "overlays", out / "masks")
    images = [
        image
        for image in list_images(source, None)
        if not (isinstance(image, Path) and any(map(image.is_relative_to, ours)))
    ]
    model = load_model(run)
    results, failures = _Results(out, model.run.classes, threshold), []
    write_text(out / _MARK, "".join(f"{name}\n" for name in model.run.classes))
    named = list(
        zip(images, _names(images, source if source.is_dir() else source.parent), strict=True)
    )
    try:
        for reference, (name, stem) in counted(named, "predicted"):
            try:
                image = load_image(reference)
            except DataError as error:
                failures.append(error)
                print(f"Skipped: {error}", file=sys.stderr)
            else:
                results.add(name, stem, image, model.predict(image))
    finally:
        results.save()
    if len(failures) == len(images):
        raise DataError(f"No image in {source} could be read.")
    skipped = f"; {len(failures):,} could not be read" if failures else ""
    return f"Results for {len(images) - len(failures):,} images are in {out}{skipped}."
