"""Pascal VOC XML, as Sim10k, labelImg, CVAT and Roboflow write it."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from gcisg_plugins.data.boxes import Annotation, NamedBox, build_detection_set
from gcisg_plugins.data.classes import ClassSpec
from gcisg_plugins.data.datasets import DetectionSet, Split
from gcisg_plugins.data.files import reading
from gcisg_plugins.data.folder import Folder
from gcisg_plugins.data.naming import holds_labels
from gcisg_plugins.data.pairing import labelled_only, pair_labels
from gcisg_plugins.errors import DataError

EXPECTED = "JPEGImages/NAME.jpg with Annotations/NAME.xml, or each XML file beside its image"


def is_voc(folder: Folder) -> bool:
    files = folder.files(".xml")
    stems = {photo.stem for photo in folder.photos} if files else set()
    return any(path.stem in stems or holds_labels(path.parent.name) for path in files)


def read_voc(folder: Folder, split: Split | None, spec: ClassSpec) -> DetectionSet:
    pairs = labelled_only(folder, pair_labels(folder, folder.files(".xml"), split))

    def annotations() -> Iterator[Annotation | DataError]:
        for image, path in pairs:
            try:
                # VOC trains on difficult objects, and scores them as neither hit nor miss.
                yield _read_xml(image, path, difficult_is_crowd=split == "val")
            except DataError as error:
                yield error

    return build_detection_set(folder, "voc", EXPECTED, annotations(), spec)


def _read_xml(image: Path, path: Path, difficult_is_crowd: bool) -> Annotation:
    with reading(path):
        root = ElementTree.fromstring(path.read_bytes().lstrip())
        if root.tag != "annotation":
            raise ValueError(f"it starts with <{root.tag}>, not VOC's <annotation>")
        boxes = []
        for element in root.findall("object"):
            x0, y0, x1, y1 = (
                float(_text(element, f"bndbox/{tag}")) for tag in ("xmin", "ymin", "xmax", "ymax")
            )
            difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
            xyxy = (x0 - 1, y0 - 1, x1, y1)  # VOC counts from 1 and includes the last pixel
            boxes.append(NamedBox(_text(element, "name"), xyxy, difficult and difficult_is_crowd))
        width, height = (
            int(float(root.findtext(f"size/{tag}", "").strip() or 0)) for tag in ("width", "height")
        )
        return Annotation(image, boxes, (width, height))


def _text(element: Element, tag: str) -> str:
    if text := element.findtext(tag, "").strip():
        return text
    raise KeyError(tag)
