import json

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    """Makes a new folder from `{relative path: contents}` and returns it.

    Contents are bytes, text, JSON (a dict), pixels, an image, or (width, height) for a blank one.
    """

    def write_files(files):
        root = tmp_path_factory.mktemp("set")
        for name, contents in files.items():
            path = root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(contents, dict):
                contents = json.dumps(contents)
            if isinstance(contents, str):
                contents = contents.encode()
            if isinstance(contents, tuple):
                contents = Image.new("RGB", contents, "gray")
            if isinstance(contents, np.ndarray):
                contents = Image.fromarray(contents)
            if isinstance(contents, bytes):
                path.write_bytes(contents)
            else:
                contents.save(path, exif=contents.getexif())
        return root

    return write_files


@pytest.fixture(scope="session")
def problems():
    """Turns a set or a report into `{kind: its files}`."""
    return lambda result: {problem.kind: problem.files for problem in result.problems}


@pytest.fixture(scope="session")
def cut_short(write):
    """The start of a 40 x 20 image file with the given suffix."""

    def start(suffix):
        noise = np.random.default_rng(0).integers(0, 256, (20, 40, 3), np.uint8)
        whole = (write({f"a{suffix}": noise}) / f"a{suffix}").read_bytes()
        return whole[: len(whole) * 3 // 4]

    return start
