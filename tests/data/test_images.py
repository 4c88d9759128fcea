import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from gcisg_plugins.data import image_size, list_images, load_image
from gcisg_plugins.errors import DataError


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(write, suffix, orientation):
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8))
    photo.getexif()[274] = orientation
    path = write({f"a{suffix}": photo}) / f"a{suffix}"
    with Image.open(path) as stored:
        expected = ImageOps.exif_transpose(stored)
    assert np.array_equal(load_image(path), expected)
    assert image_size(path) == expected.size


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("a.png", Image.new("L", (3, 2), 102)),
        ("a.png", Image.new("LA", (3, 2), (102, 255))),
        ("a.png", Image.new("RGB", (3, 2), (102,) * 3).convert("P")),
        ("a.png", Image.new("RGBA", (3, 2), (102, 102, 102, 9))),
        ("a.jpg", Image.new("RGB", (3, 2), (102,) * 3).convert("CMYK")),
        ("a.png", np.full((2, 3), 102 * 257, np.uint16)),
        ("a.tif", np.full((2, 3), 102 * 257, np.uint16)),
    ],
)
def test_every_mode_becomes_rgb(write, name, image):
    pixels = load_image(write({name: image}) / name)
    assert (pixels.shape, pixels.dtype, pixels.flags.writeable) == ((2, 3, 3), np.uint8, True)
    assert (pixels == 102).all()


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_000, 100_000])
def test_oversized_image_is_refused_from_its_header(write, side):
    png = (write({"a.png": (1, 1)}) / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    huge = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    with pytest.raises(DataError, match=r"a\.png .* limit of 160,000,000 pixels"):
        load_image(write({"a.png": huge}) / "a.png")


def test_bad_files_are_named(write, cut_short):
    root = write({"empty.jpg": b"", "cut.jpg": cut_short(".jpg"), "cut.png": cut_short(".png")})
    for path in [*root.iterdir(), root / "missing.png"]:
        for read in (load_image, image_size):
            with pytest.raises(DataError, match=path.name):
                read(path)


def test_data_after_the_end_of_a_jpeg_is_fine(write):
    jpeg = (write({"a.jpg": (5, 3)}) / "a.jpg").read_bytes()
    assert image_size(write({"a.jpg": jpeg + b"motion photo"}) / "a.jpg") == (5, 3)


def test_every_unlabelled_image_is_listed(write):
    names = ["a.JPG", "DCIM/100CANON/b.jpg", "images/c_label.png", "day 2/d.webp"]
    root = write(dict.fromkeys(names, (2, 2)) | {"._a.JPG": b"x", "notes.txt": "x"})
    (root / "day 2/loop").symlink_to(root)
    assert list_images(root, "train") == [root / name for name in names]
    assert list_images(root / "a.JPG", None) == [root / "a.JPG"]


def test_listing_does_not_depend_on_labels(write):
    broken = write({"images/a.jpg": (2, 2), "labels/a.png": b"x", "labels/a.xml": b"x"})
    assert list_images(broken, "train") == [broken / "images/a.jpg"]
    swapped = write({"cat/2.jpg": (2, 2), "dog/1.jpg": (2, 2)})
    assert [path.name for path in list_images(swapped, "train")] == ["1.jpg", "2.jpg"]


def test_nothing_to_list(tmp_path):
    with pytest.raises(DataError, match="no usable images"):
        list_images(tmp_path, None)
    with pytest.raises(DataError, match="does not exist"):
        list_images(tmp_path / "typo", None)


def test_import_is_light(request):
    code = "import sys, gcisg_plugins.data; assert not {'torch', 'scipy', 'cv2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=request.config.rootpath)
