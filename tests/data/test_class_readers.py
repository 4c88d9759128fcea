import gzip
import io
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from gcisg_plugins.data import (
    check_dataset,
    list_images,
    load_image,
    parse_classes,
    read_classification,
    read_dataset,
)
from gcisg_plugins.errors import DataError

SIZE = (4, 4)
VISDA = "aeroplane bicycle bus car horse knife motorcycle person plant skateboard train truck"


def images(*names):
    return dict.fromkeys(names, SIZE)


def labelled(dataset):
    return [(sample.image.name, dataset.classes[sample.label]) for sample in dataset.samples]


def idx(array):
    return struct.pack(f">I{array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def test_svhn_ten_is_zero_and_digits_stay_upright(write):
    pixels, file = noise(32, 32, 3, 3), io.BytesIO()
    savemat(file, {"X": pixels, "y": np.array([[10], [1], [9]])})
    dataset = read_dataset(write({"train_32x32.mat": file.getvalue()}), "train")
    assert (dataset.layout, [sample.label for sample in dataset.samples]) == ("svhn", [0, 1, 9])
    assert (load_image(dataset.samples[2].image) == pixels[..., 2]).all()


def test_mnist_splits_packed_or_not(write):
    pixels = noise(3, 28, 28)
    root = write(
        {
            "raw/train-images-idx3-ubyte": idx(pixels[:2]),
            "raw/train-images-idx3-ubyte.gz": gzip.compress(idx(pixels[:2])),
            "raw/train-labels-idx1-ubyte.gz": gzip.compress(idx(np.uint8([4, 0]))),
            "raw/t10k-images.idx3-ubyte": idx(pixels[2:]),
            "raw/t10k-labels.idx1-ubyte": idx(np.uint8([7])),
        }
    )
    assert [sample.label for sample in read_classification(root, "train").samples] == [4, 0]
    [sample] = read_classification(root, "val").samples
    assert sample.label == 7
    assert (load_image(sample.image) == np.dstack([pixels[2]] * 3)).all()
    (root / "raw/train-labels-idx1-ubyte.gz").unlink()
    assert len(list_images(root, "train")) == 2


def test_visda_as_published(write):
    files = images("test/trunk01/x.jpg", "test/trunk02/y.jpg")
    for split in ("train", "validation"):
        files |= images(*(f"{split}/{name}/{split}.png" for name in VISDA.split()))
        files[f"{split}/image_list.txt"] = "bus/train.png 2"
    root = write(files)
    for inside in ("", "validation"):
        dataset = read_dataset(root / inside, "val")
        assert labelled(dataset) == [("validation.png", name) for name in VISDA.split()]
        assert dataset.problems == []
        assert len(list_images(root / inside, "val")) == 12
    assert check_dataset(root).classes == VISDA.split()
    assert check_dataset(root / "test").task == "unlabelled"


def test_office31_as_published(write):
    names = [f"class_{i:02}" for i in range(31)]
    root = write(images(*(f"{d}/images/{n}/f.jpg" for d in ("amazon", "dslr") for n in names)))
    assert read_dataset(root / "amazon", "train").classes == names
    with pytest.raises(DataError, match=r"\(amazon, dslr\).*ambiguous"):
        read_dataset(root, "train")


@pytest.mark.parametrize("wrapper", ["", "photos/", "my set/my set/images/"])
@pytest.mark.parametrize(
    "classes", [("mask", "no_mask"), ("10", "2"), ("bus", "train"), ("depth", "test_tube")]
)
def test_awkward_class_names_and_wrappers(write, wrapper, classes):
    root = write(images(*(f"{wrapper}{name}/1.jpg" for name in classes)))
    assert labelled(read_dataset(root, "val")) == [("1.jpg", name) for name in classes]


def test_strays_are_named_and_junk_is_not(write, problems):
    files = images("set/cat/1.JPG", "set/cat/more/2.jpeg", "set/dog/3.png", "set/cover.jpg")
    junk = ["set/cat/._1.JPG", "__MACOSX/set/a.jpg", "set/dog/Thumbs.db", "set/.cache/a.jpg"]
    dataset = read_dataset(write(files | dict.fromkeys([*junk, "set/dog/4.HEIC"], b"x")), "train")
    assert labelled(dataset) == [("1.JPG", "cat"), ("2.jpeg", "cat"), ("3.png", "dog")]
    assert sorted(problems(dataset).values()) == [["set/cover.jpg"], ["set/dog/4.HEIC"]]


def test_validation_set_is_matched_by_name(write):
    root = write(images("train/cat/1.jpg", "train/dog/2.jpg", "test/Dog/3.jpg", "test/ant/4.jpg"))
    dataset = read_classification(root, "val", [["cat"], ["dog"]])
    assert labelled(dataset) == [("3.jpg", "dog")]
    assert "the test split is read" in dataset.summary()
    assert "images of class 'ant' skipped: 1" in dataset.summary()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (images("wrapper/1.jpg"), "not only wrapper"),
        (images("1.jpg"), "one folder of images for each"),
        (images("images/a.jpg", "masks/a.png"), "labels for segmentation"),
        (images("val/a/1.jpg", "test/b/1.jpg"), "no train split"),
        ({"train_32x32.mat": b""}, "train_32x32.mat cannot be read"),
        ({"train-images-idx3-ubyte": idx(noise(2, 28, 28))[:-1]}, "cut short"),
        ({"train-images-idx3-ubyte": idx(noise(2, 28, 28))}, "train-labels"),
    ],
)
def test_unusable_folders_name_the_cause(write, files, cause):
    with pytest.raises(DataError, match=cause):
        read_classification(write(files), "train")


def test_parse_classes():
    assert parse_classes(["car=vehicle, van", "bus"]) == [["car", "vehicle", "van"], ["bus"]]
    for options in (["=car"], ["car="], ["car=van", "van"]):
        with pytest.raises(DataError):
            parse_classes(options)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(counts=st.dictionaries(st.text("ab1é_-", min_size=1), st.integers(1, 3), min_size=2))
def test_written_class_folders_are_read_back(write, counts):
    expected = [(f"{i}.png", name) for name in sorted(counts) for i in range(counts[name])]
    root = write(images(*(f"{name}/{file}" for file, name in expected)))
    assert labelled(read_dataset(root, "train")) == expected
