"""Files that name the class numbers or colours: `classes.txt`, `data.yaml` and their kin."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from gcisg_plugins.data.classes import class_name
from gcisg_plugins.data.files import read_text, read_yolo_yaml, reading
from gcisg_plugins.data.folder import Folder
from gcisg_plugins.errors import DataError

Colour: TypeAlias = tuple[int, int, int]
_Row: TypeAlias = tuple[int | None, str, Colour | None]

_TABLE_STEM = re.compile(
    r"_?(classes|class_?names|class_dict|label_?map|label_colou?rs|colou?r_?map|id2label)",
    re.IGNORECASE,
)
_RGB = r"(?P<r>\d+)[\s,]+(?P<g>\d+)[\s,]+(?P<b>\d+)"
_LINE_FORMS = [
    re.compile(form)
    for form in (
        rf"(?P<name>[^:]+):{_RGB}:.*",  # CVAT
        rf"(?:(?P<id>\d+)[\s,]+)?{_RGB}[\s,]+(?P<name>\D.*)",  # CamVid
        rf"(?:(?P<id>\d+)[\s,:]+)?(?P<name>.+?)[\s,:]+{_RGB}",
        r"(?P<id>\d+)[\s,:]+(?P<name>.+)",
        r"(?P<name>[^:]+):::",  # CVAT, without colours
        r"(?P<name>.+)",
    )
]
# fmt: off
_COLUMNS = {
    "name": ("name", "class name", "class names", "class", "label", "category"),
    "id": ("id", "index", "value", "pixel value", "class id", "label id"),
    "r": ("r", "red"), "g": ("g", "green"), "b": ("b", "blue"),
    "colour": ("color", "colour", "rgb", "hex"),
}
# fmt: on


@dataclass
class ClassTable:
    names: dict[int, str] = field(default_factory=dict)
    colours: dict[Colour, int] = field(default_factory=dict)
    has_keypoints: bool = field(default=False, compare=False)


def is_class_table(path: Path) -> bool:
    return path.suffix in (".names", ".labels") or _TABLE_STEM.fullmatch(path.stem) is not None


def class_table_files(folder: Folder) -> list[Path]:
    named = filter(is_class_table, folder.files(".txt", ".csv", ".json", ".names", ".labels"))
    yamls = folder.files(".yaml", ".yml")
    return [*(path for path in yamls if is_class_table(path) or read_yolo_yaml(path)), *named]


def find_class_table(folder: Folder) -> ClassTable | None:
    """The folder's table. Copies of it are fine, but tables that disagree are refused."""
    tables = [(path, _read_table(path)) for path in class_table_files(folder)]
    for path, table in tables:
        if not table.names:
            folder.problems.add("class tables that name no class", path)
    tables = [(path, table) for path, table in tables if table.names]
    if not tables:
        return None
    # labelImg appends to classes.txt as it goes, so an earlier copy may be shorter.
    fullest_path, fullest = max(tables, key=lambda t: (len(t[1].names), len(t[1].colours)))
    for path, table in tables:
        if not table.names.items() <= fullest.names.items():
            raise DataError(
                f"{fullest_path} and {path} number the classes differently; keep only one."
            )
    return fullest


def _read_table(path: Path) -> ClassTable:
    table = ClassTable()
    text = read_text(path)
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if line.strip(",;\t") and not line.startswith("#")]
    with reading(path):
        rows: Iterable[_Row]
        if path.suffix.lower() in (".yaml", ".yml", ".json"):
            # YAML reads JSON too, except for its tabs.
            document = yaml.safe_load(text.expandtabs())
            if isinstance(document, dict):
                table.has_keypoints = "kpt_shape" in document
                document = document.get("names", document.get("classes", document))
            rows = _document_rows(document)
        elif path.suffix.lower() == ".csv":
            rows = _csv_rows(lines)
        else:
            rows = map(_line_row, lines)
        for position, (given, name, colour) in enumerate(rows):
            value = position if given is None else given
            if table.names.setdefault(value, name) != name:
                raise ValueError(f"it names class {value} both {table.names[value]} and {name}")
            if colour and table.names[table.colours.setdefault(colour, value)] != name:
                raise ValueError(f"it gives the colour {colour} to two classes")
    return table


def _line_row(line: str) -> _Row:
    return _row(next(filter(None, (form.fullmatch(line) for form in _LINE_FORMS))).groupdict())


def _csv_rows(lines: list[str]) -> Iterable[_Row]:
    if not lines:
        return []
    delimiter = max(",;\t", key=lines[0].count)
    header, *rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    if "name" in _by_column(dict.fromkeys(header)):
        return [_row(_by_column(dict(zip(header, row, strict=False)))) for row in rows]
    rows = [[cell.strip() for cell in row if cell.strip()] for row in (header, *rows)]
    if len({(len(row), sum(cell.isdecimal() for cell in row)) for row in rows}) > 1:
        raise ValueError("its first line must name the columns: name, and id or r, g, b")
    return [_line_row(" ".join(row)) for row in rows]


def _document_rows(document: Any) -> Iterable[_Row]:
    if isinstance(document, list):
        for entry in document:
            yield _row(_by_column(entry) if isinstance(entry, dict) else {"name": entry})
        return
    for key, value in document.items():
        if isinstance(value, list) or str(value).startswith("#"):
            yield _row({"name": key, "colour": value})
        elif str(key).isdecimal():
            yield _row({"id": key, "name": value})
        else:
            yield _row({"id": value, "name": key})


def _by_column(record: dict[str, Any]) -> dict[str, Any]:
    record = {key.strip().lower().replace("_", " "): value for key, value in record.items()}
    return {
        column: record[title]
        for column, titles in _COLUMNS.items()
        for title in reversed(titles)
        if title in record
    }


def _row(fields: dict[str, Any]) -> _Row:
    channels = fields.get("colour") or [fields[key] for key in "rgb" if key in fields]
    if isinstance(channels, str):
        is_hex = re.fullmatch(r"#?[0-9a-fA-F]{6}", channels.strip())
        channels = bytes.fromhex(channels.strip(" #")) if is_hex else re.findall(r"\d+", channels)
    colour = None
    if channels:
        red, green, blue = bytes(int(float(channel)) for channel in channels[:3])
        colour = (red, green, blue)
    value = None if fields.get("id") is None else int(float(fields["id"]))
    return value, class_name(fields["name"]), colour
