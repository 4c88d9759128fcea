"""YOLO text labels: boxes or polygons, in fractions of the image."""

from collections.abc import Iterator
from pathlib import Path

from gcisg_plugins.data.boxes import Annotation, NamedBox, build_detection_set
from gcisg_plugins.data.class_tables import ClassTable, find_class_table, is_class_table
from gcisg_plugins.data.classes import ClassSpec
from gcisg_plugins.data.datasets import DetectionSet, Split
from gcisg_plugins.data.files import read_text, reading
from gcisg_plugins.data.folder import Folder
from gcisg_plugins.data.pairing import pair_labels
from gcisg_plugins.data.splits import is_split_list
from gcisg_plugins.errors import DataError

EXPECTED = "images/NAME.jpg with labels/NAME.txt, whose rows are: class cx cy width height"
# Boxes may overhang the image, but a value this large is in pixels or percent.
_MAX_FRACTION = 2.0


def is_yolo(folder: Folder) -> bool:
    files = folder.files(".txt")
    stems = {photo.stem for photo in folder.photos} if files else set()
    return any(path.stem in stems for path in files)


def read_yolo(folder: Folder, split: Split | None, spec: ClassSpec) -> DetectionSet:
    stems = {photo.stem for photo in folder.photos}
    files = [
        path
        for path in folder.files(".txt")
        if path.stem in stems
        or not (is_class_table(path) or is_split_list(path) or path.name.startswith("README"))
    ]
    table = find_class_table(folder) or ClassTable()
    names = table.names

    def annotations() -> Iterator[Annotation | DataError]:
        for image, path in pair_labels(folder, files, split).items():
            if path is None:
                folder.problems.add("images without a label file, read as empty", image)
            try:
                boxes = _read_rows(path, names, table.has_keypoints) if path else []
                yield Annotation(image, boxes, normalised=True)
            except DataError as error:
                yield error

    read = list(annotations())
    declared = [names[index] for index in sorted(names)]
    used = {box.name for each in read if isinstance(each, Annotation) for box in each.boxes}
    declared = declared or sorted(used, key=int)
    return build_detection_set(folder, "yolo", EXPECTED, read, spec, declared)


def _read_rows(path: Path, names: dict[int, str], keypoints: bool) -> list[NamedBox]:
    boxes = []
    with reading(path):
        for number, line in enumerate(read_text(path).splitlines(), start=1):
            if fields := line.partition("#")[0].split():
                try:
                    boxes.append(_box(fields[:5] if keypoints else fields, names))
                except ValueError as error:
                    raise ValueError(f"line {number}: {error}") from None
    return boxes


def _box(fields: list[str], names: dict[int, str]) -> NamedBox:
    index, *values = map(float, fields)
    if not index.is_integer() or index < 0 or (names and int(index) not in names):
        raise ValueError(f"there is no class {fields[0]}")
    name = names.get(int(index), str(int(index)))
    if any(abs(value) > _MAX_FRACTION for value in values[:4]):
        raise ValueError("coordinates must be fractions of the image, from 0 to 1")
    if len(values) in (4, 5):  # the fifth is a detector's confidence
        x, y, width, height = values[:4]
        return NamedBox(name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
    if len(values) < 6 or len(values) % 2:
        raise ValueError(f"{len(values)} coordinates are neither a box nor a polygon")
    xs, ys = values[0::2], values[1::2]
    return NamedBox(name, (min(xs), min(ys), max(xs), max(ys)), segmentation=[values])
