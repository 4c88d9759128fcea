"""A user's own image and mask folders."""

from collections.abc import Collection
from pathlib import Path

from gcisg_plugins.data.class_tables import ClassTable, find_class_table
from gcisg_plugins.data.classes import ClassSpec, match_classes
from gcisg_plugins.data.datasets import IGNORE, SegmentationSet, Split
from gcisg_plugins.data.files import read_each
from gcisg_plugins.data.folder import Folder
from gcisg_plugins.data.masks import (
    FIRST_COLOUR_CODE,
    MaskLoader,
    colour_code,
    pair_masks,
    read_colours,
    read_indices,
    value_areas,
)
from gcisg_plugins.errors import DataError

EXPECTED = "images/NAME.jpg with masks/NAME.png of the same size"
_NO_CLASS_NAMES = ("void", "ignore", "ignored", "unlabeled", "unlabelled")


def read_mask_folders(
    folder: Folder, split: Split | None, spec: ClassSpec, ignore: Collection[int]
) -> SegmentationSet:
    table = find_class_table(folder) or ClassTable()
    decode = read_colours if table.colours else read_indices
    value_by_code = {colour_code(colour): value for colour, value in table.colours.items()}
    paired = pair_masks(folder, folder.masks, split)

    # Every mask is decoded: a rare class may be in only one of them.
    scans = read_each(lambda sample: value_areas(decode, sample.mask), paired)
    samples = []
    masks_by_value: dict[int, list[Path]] = {}
    for sample, codes in zip(paired, scans, strict=True):
        if isinstance(codes, DataError):
            folder.problems.add("images with unreadable labels skipped", codes)
            continue
        samples.append(sample)
        values = {value_by_code.get(code, code) for code in codes}
        if max(values) >= FIRST_COLOUR_CODE:
            folder.problems.add("masks with colours not in the table, ignored", sample.mask)
        for value in values:
            if value < FIRST_COLOUR_CODE:
                masks_by_value.setdefault(value, []).append(sample.mask)
    if not samples:
        raise folder.nothing_usable(EXPECTED)

    names = _name_values(folder, table, set(masks_by_value), ignore)
    classes, label_by_name = match_classes(folder, list(names.values()), spec)
    if len(classes) > IGNORE:
        raise DataError(
            f"The masks in {folder.root} hold {len(classes)} values, over the limit of {IGNORE} "
            "classes; are they instance masks, or were they resized with smoothing?"
        )
    labels = {value: label_by_name[name] for value, name in names.items() if name in label_by_name}
    for value in names.keys() - labels.keys():
        for mask in masks_by_value.get(value, ()):
            folder.problems.add(f"masks with class {names[value]!r}, ignored", mask)
    if labels.keys().isdisjoint(masks_by_value):
        causes = f" ({folder.problems})" if any(folder.problems) else ""
        raise DataError(f"Every pixel of every mask in {folder.root} is ignored{causes}.")
    labels |= {code: labels[value] for code, value in value_by_code.items() if value in labels}
    loader = MaskLoader(decode, labels)
    return SegmentationSet("plain", folder.root, classes, samples, list(folder.problems), loader)


def _name_values(
    folder: Folder, table: ClassTable, present: set[int], ignore: Collection[int]
) -> dict[int, str]:
    """The name of each mask value that is a class, in the order of the values."""
    names = {value: str(value) for value in present} | table.names
    if present == {0, IGNORE} and table.names.keys() <= {0, 1} and IGNORE not in ignore:
        folder.problems.add("the masks hold only 0 and 255, so 255 is read as a class")
        names[IGNORE] = names.pop(1, str(IGNORE))
    elif table.names.get(IGNORE, "void").lower() in _NO_CLASS_NAMES:
        names.pop(IGNORE, None)
    names = {value: names[value] for value in sorted(names) if value not in ignore}
    for value, name in names.items():
        if table.names and name not in table.names.values():
            folder.problems.add(f"mask value {value} is not in the class table, read as a class")
    return names
