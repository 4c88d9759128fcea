"""Opening annotation files, with errors that name the file."""

import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import yaml

from gcisg_plugins.errors import DataError

MAX_DATASET_FILE_BYTES = 4 * 2**30
"""For a file that describes a whole set. COCO's own train2017 file is under 0.5 GiB."""
MAX_SMALL_FILE_BYTES = 64 * 2**20
"""For one image's labels, a class table or a split list."""

_MALFORMED = (
    OSError,
    EOFError,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    OverflowError,
    RecursionError,
    SyntaxError,  # both ElementTree and Pillow raise it
    yaml.YAMLError,
    zlib.error,
)

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def reading(path: Path, max_bytes: int | None = MAX_SMALL_FILE_BYTES) -> Iterator[None]:
    """Refuse an oversized file, and report a malformed one as a `DataError`."""
    try:
        if max_bytes is not None and path.stat().st_size > max_bytes:
            raise ValueError(f"it is over the limit of {max_bytes // 2**20:,} MiB")
        yield
    except DataError:
        raise
    except _MALFORMED as error:
        raise DataError(f"{path} cannot be read: {_cause(error)}.") from error


def read_text(path: Path) -> str:
    with reading(path):
        return path.read_text(encoding="utf-8-sig")


def read_yolo_yaml(path: Path) -> dict[str, Any]:
    """Empty unless it has `names`: renderers leave YAML of their own, with tags of their own."""
    text = read_text(path)
    with reading(path):
        return dict(yaml.safe_load(text)) if re.search(r"^names\s*:", text, re.MULTILINE) else {}


def read_each(
    read: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result | DataError]:
    """Decode files in threads. Yields, in order, each result or the error that took its place."""

    def attempt(item: Item) -> Result | DataError:
        try:
            return read(item)
        except DataError as error:
            return error

    batch = 256  # bounds the pending work, so that Ctrl-C is prompt
    with ThreadPoolExecutor(min(16, os.cpu_count() or 1)) as pool:
        for start in range(0, len(items), batch):
            yield from pool.map(attempt, items[start : start + batch])


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"the field {error} is missing"
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8 text"
    return " ".join((getattr(error, "strerror", None) or str(error)).split()).rstrip(".")
