"""Time and peak memory of reading and checking a folder, against its number of images.

Prints the table in docs/data.md. The images are tiny, so this measures the cost per file.
"""

import argparse
import io
import json
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from PIL import Image

from gcisg_plugins.data import check_dataset, read_dataset

LAYOUTS = ("voc", "coco", "masks")
BOXES_PER_IMAGE = 5
VOC_OBJECT = (
    "<object><name>car</name>"
    "<bndbox><xmin>2</xmin><ymin>2</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></object>"
)


def encoded(mode: str, file_format: str) -> bytes:
    file = io.BytesIO()
    Image.new(mode, (32, 32)).save(file, file_format)
    return file.getvalue()


def write_copies(directory: Path, suffix: str, contents: bytes, count: int) -> None:
    directory.mkdir()
    for index in range(count):
        (directory / f"{index}{suffix}").write_bytes(contents)


def write_set(root: Path, layout: str, count: int) -> None:
    write_copies(root / "images", ".jpg", encoded("RGB", "JPEG"), count)
    if layout == "voc":
        xml = f"<annotation>{VOC_OBJECT * BOXES_PER_IMAGE}</annotation>"
        write_copies(root / "Annotations", ".xml", xml.encode(), count)
    elif layout == "masks":
        write_copies(root / "masks", ".png", encoded("L", "PNG"), count)
    else:
        document = {
            "images": [{"id": index, "file_name": f"{index}.jpg"} for index in range(count)],
            "annotations": [
                {"id": index, "image_id": index % count, "category_id": 1, "bbox": [1, 1, 8, 8]}
                for index in range(count * BOXES_PER_IMAGE)
            ],
            "categories": [{"id": 1, "name": "car"}],
        }
        (root / "annotations.json").write_text(json.dumps(document))


def measure(root: Path, count: int) -> str:
    start = time.perf_counter()
    assert len(read_dataset(root, "train").samples) == count
    read = time.perf_counter()
    assert check_dataset(root).images == count
    checked = time.perf_counter()
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{read - start:.1f} | {checked - read:.1f} | {peak_mib:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=LAYOUTS)
    parser.add_argument("--images", nargs="+", type=int, default=[25_000, 250_000])
    options = parser.parse_args()
    print("| Layout | Images | Read (s) | Check (s) | Peak memory (MiB) |")
    print("|---|--:|--:|--:|--:|")
    for layout in options.layouts:
        for count in options.images:
            with tempfile.TemporaryDirectory() as directory:
                # Each step has its own process, so that peak memory is the readers' alone.
                for step, arguments in ((write_set, (layout, count)), (measure, (count,))):
                    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                        figures = pool.submit(step, Path(directory), *arguments).result()
            print(f"| {layout} | {count:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
