"""Matching the class names in the data to the classes that the caller wants."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from gcisg_plugins.data.folder import Folder
from gcisg_plugins.data.problems import abridged
from gcisg_plugins.errors import DataError

ClassSpec: TypeAlias = Sequence[Sequence[str]]
"""One `[name, *aliases]` per class. Empty means all the classes in the data."""


def parse_classes(options: Iterable[str]) -> list[list[str]]:
    """Turn `["car=vehicle,van", "bus"]` into `[["car", "vehicle", "van"], ["bus"]]`."""
    spec = []
    for option in options:
        name, equals, aliases = option.partition("=")
        entry = [part.strip() for part in (name, *(aliases.split(",") if equals else ()))]
        if not all(entry):
            raise DataError(f"The class {option!r} is not of the form NAME or NAME=OTHER,OTHER.")
        spec.append(entry)
    _label_by_name(spec)
    return spec


def class_name(value: object) -> str:
    """A name as a label file gives it."""
    if value is None or not str(value).strip():
        raise ValueError("a class has no name")
    return str(value).strip()


def match_classes(
    folder: Folder, names: Sequence[str], spec: ClassSpec
) -> tuple[list[str], dict[str, int]]:
    """Return the classes, and the label of each of the data's `names` that is kept."""
    names = list(dict.fromkeys(names))
    if not spec:
        return names, {name: label for label, name in enumerate(names)}
    classes = [entry[0] for entry in spec]
    exact = _label_by_name(spec)
    loose = {_loosely(name): label for name, label in exact.items()}
    matches = ((name, exact.get(name, loose.get(_loosely(name)))) for name in names)
    labels = {name: label for name, label in matches if label is not None}
    if not labels:
        raise DataError(
            f"{folder.root} has none of the classes {abridged(classes)}; its classes are "
            f"{abridged(names) or 'none'} (NAME=OTHER reads its class OTHER as NAME)."
        )
    for label in sorted(set(range(len(classes))) - set(labels.values())):
        folder.problems.add(f"class {classes[label]!r} is not in the data")
    return classes, labels


def _label_by_name(spec: ClassSpec) -> dict[str, int]:
    labels: dict[str, int] = {}
    for label, entry in enumerate(spec):
        if isinstance(entry, str):
            raise TypeError(f"Each class is a list, [name, *aliases], not the string {entry!r}.")
        for name in entry:
            if labels.setdefault(name, label) != label:
                raise DataError(f"The name {name!r} is given to more than one class.")
    return labels


def _loosely(name: str) -> str:
    # NFKC, because macOS stores the accents in folder names as separate characters.
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()
