import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from gcisg_plugins.data import (
    CITYSCAPES_CLASSES,
    SYNTHIA_13,
    SYNTHIA_16,
    list_images,
    read_dataset,
    read_segmentation,
)
from gcisg_plugins.data.masks import MaskLoader, read_indices
from gcisg_plugins.errors import DataError

SIZE = (4, 1)
RED_BLUE = np.array([[(255, 0, 0), (0, 0, 200), (0, 0, 200), (255, 0, 0)]], np.uint8)


def row(*values, dtype=np.uint8):
    return np.array([values], dtype)


def with_palette(values, colours):
    image = Image.fromarray(values)
    image.putpalette([channel for i in range(256) for channel in colours.get(i, (i, 1, 2))])
    return image


def first_mask(dataset):
    mask = dataset.load_mask(dataset.samples[0].mask)
    assert mask.dtype == np.uint8
    return mask.ravel().tolist()


def plain(mask, **tables):
    return {"images/a.jpg": SIZE, "masks/a.png": mask} | {
        name.replace("__", "."): text for name, text in tables.items()
    }


LABEL_IDS, TRAIN_IDS = row(0, 7, 26, 34), row(255, 0, 13, 255)
CITY = "val/ulm/ulm_0_1"
STREET_SETS = {
    "gta5": {
        "images/00001.png": SIZE,
        "labels/00001.png": with_palette(LABEL_IDS, {7: (128, 64, 128)}),
        "labels/00001_labelTrainIds.png": TRAIN_IDS,
    },
    "gta5, grey": {"GTAV/images/00001.png": SIZE, "GTAV/labels/00001.png": LABEL_IDS},
    "gta5, train ids": {"gta/images/00001.png": SIZE, "gta/labels/00001.png": TRAIN_IDS},
    "gta5, converted": {"images/00001.png": SIZE, "labels/00001_labelTrainIds.png": TRAIN_IDS},
    "cityscapes": {
        f"leftImg8bit/{CITY}_leftImg8bit.png": SIZE,
        f"gtFine/{CITY}_gtFine_labelIds.png": LABEL_IDS,
        f"gtFine/{CITY}_gtFine_instanceIds.png": LABEL_IDS,
        f"gtFine/{CITY}_gtFine_color.png": RED_BLUE,
        f"gtFine/{CITY}_gtFine_polygons.json": {},
    },
    "cityscapes, converted": {
        f"leftImg8bit/{CITY}_leftImg8bit.png": SIZE,
        f"gtFine/{CITY}_gtFine_labelTrainIds.png": TRAIN_IDS,
    },
    "bdd100k": {
        "bdd100k/images/10k/val/a.jpg": SIZE,
        "bdd100k/labels/sem_seg/masks/val/a.png": TRAIN_IDS,
        "bdd100k/labels/sem_seg/colormaps/val/a.png": RED_BLUE,
    },
    "bdd100k, older": {
        "seg/images/val/a.jpg": SIZE,
        "seg/labels/val/a_train_id.png": TRAIN_IDS,
        "seg/color_labels/val/a_train_color.png": RED_BLUE,
    },
    "mapillary": {
        "validation/images/a.jpg": SIZE,
        "validation/v1.2/labels/a.png": row(0, 24, 55, 65),
        "validation/v1.2/instances/a.png": row(1, 2, 3, 4),
        "validation/v2.0/labels/a.png": row(13, 13, 13, 13),
    },
    "mapillary, older": {
        "validation/images/a.jpg": SIZE,
        "validation/labels/a.png": row(0, 13, 55, 65),
        "config.json": {"labels": [{"name": "construction--barrier--curb"}]},
    },
}


@pytest.mark.parametrize("name", STREET_SETS)
def test_street_sets_give_train_ids_once(write, name):
    root = write(STREET_SETS[name])
    dataset = read_dataset(root, "val")
    assert (dataset.layout, dataset.classes) == (name.split(",")[0], list(CITYSCAPES_CLASSES))
    assert first_mask(dataset) == [255, 0, 13, 255]
    assert list_images(root, "val") == [sample.image for sample in dataset.samples]


def test_synthia_class_is_the_red_of_sixteen_bits(write):
    cv2 = pytest.importorskip("cv2")
    bgr = np.array([[(0, 900, red) for red in (3, 8, 22, 21)]], np.uint16)
    label = cv2.imencode(".png", bgr)[1].tobytes()
    others = {f"{name}/0.png": RED_BLUE for name in ("RGB", "GT/COLOR", "Depth/Depth")}
    root = write({"GT/LABELS/0.png": label, **others})
    dataset = read_segmentation(root, "train")
    assert (dataset.layout, first_mask(dataset)) == ("synthia", [0, 13, 255, 3])
    assert list_images(root, None) == [root / "RGB/0.png"]
    assert (len(SYNTHIA_16), len(SYNTHIA_13)) == (16, 13)


def test_street_sets_follow_the_spec(write):
    dataset = read_segmentation(write(STREET_SETS["gta5"]), "val", [["vehicle", "car"], ["sky"]])
    assert (dataset.classes, first_mask(dataset)) == (["vehicle", "sky"], [255, 255, 0, 255])


def test_odd_sizes_and_cut_files_are_skipped_and_named(write, problems, cut_short):
    mask = with_palette(np.full((20, 40), 7, np.uint8), {7: (128, 64, 128)})
    files = {"images/1.png": (40, 20), "images/2.png": (40, 20), "images/3.png": cut_short(".png")}
    files |= {"labels/1.png": mask, "labels/2.png": mask.resize((41, 20)), "labels/3.png": mask}
    dataset = read_segmentation(write(files), "train")
    assert [sample.image.name for sample in dataset.samples] == ["1.png"]
    assert problems(dataset)["images whose mask has another size skipped"] == ["images/2.png"]
    assert problems(dataset)["unreadable images skipped"][0].startswith("images/3.png")


def test_pairs_go_by_name(write, problems):
    files = {f"images/{stem}.jpg": SIZE for stem in "abc"}
    files |= {f"masks/{stem}.png": row(0, 1, 1, 0) for stem in "acd"}
    dataset = read_segmentation(write(files), "train")
    assert [(s.image.stem, s.mask.stem) for s in dataset.samples] == [("a", "a"), ("c", "c")]
    assert sorted(problems(dataset).values()) == [["images/b.jpg"], ["masks/d.png"]]


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{}/a.JPG", "labels/{}/a.PNG"),
        ("{}/img/a.jpg", "{}/ground_truth/a.png"),
        ("img_dir/{}/a.jpg", "ann_dir/{}/a.png"),
        ("{}/a.png", "{}annot/a.png"),
        ("{}_images/a.jpg", "{}_masks/a_mask.png"),
        ("export/{}/a.jpg", "export/{}/a_mask.png"),
        ("{}/color/a.png", "{}/label/a.png"),
    ],
)
def test_usual_folder_names(write, image, mask):
    files = {image.format(split): SIZE for split in ("train", "val")}
    files |= {mask.format("train"): row(0, 0, 1, 1), mask.format("val"): row(1, 1, 0, 0)}
    root = write(files)
    assert first_mask(read_dataset(root, "train")) == [0, 0, 1, 1]
    assert first_mask(read_dataset(root, "val")) == [1, 1, 0, 0]
    assert list_images(root, "val") == [root / image.format("val")]


@pytest.mark.parametrize(
    "table",
    [
        {"classes__txt": "\ufeffsky\r\nparked car\r\n\r\n"},
        {"classes__txt": "1 parked car\n0 sky"},
        {"_classes__csv": "Pixel Value, Class\n0, sky\n1, parked car"},
        {"classes__csv": "0;sky\n1;parked car"},
        {"classes__json": {"sky": 0, "parked car": 1}},
        {"id2label__json": {"0": "sky", "1": "parked car"}},
        {"data__yaml": "names: [sky, parked car]"},
    ],
)
def test_index_tables(write, table):
    dataset = read_segmentation(write(plain(row(0, 1, 1, 255), **table)), "train")
    assert (dataset.classes, first_mask(dataset)) == (["sky", "parked car"], [0, 1, 1, 255])


@pytest.mark.parametrize(
    "table",
    [
        {"class_dict__csv": "name,r,g,b\nsky,0,0,200\nparked car,255,0,0"},
        {"classes__csv": "Name;Color\nsky;#0000C8\nparked car;#ff0000"},
        {"labelmap__txt": "# label:color_rgb:parts:actions\nsky:0,0,200::\nparked car:255,0,0::"},
        {"label_colors__txt": "0 0 200\tsky\n255 0 0\tparked car"},
        {"classes__txt": "sky 0 0 200\nparked car 255 0 0"},
        {"classes__json": {"sky": [0, 0, 200], "parked car": [255, 0, 0]}},
    ],
)
@pytest.mark.parametrize(
    "mask", [RED_BLUE, with_palette(row(5, 9, 9, 5), {5: (255, 0, 0), 9: (0, 0, 200)})]
)
def test_colour_tables(write, table, mask):
    dataset = read_segmentation(write(plain(mask, **table)), "train")
    assert (dataset.classes, first_mask(dataset)) == (["sky", "parked car"], [1, 0, 0, 1])


def test_unlisted_colours_are_ignored_and_named(write, problems):
    dataset = read_segmentation(write(plain(RED_BLUE, classes__txt="car 255 0 0")), "train")
    assert first_mask(dataset) == [0, 255, 255, 0]
    assert list(problems(dataset).values()) == [["masks/a.png"]]


def test_a_class_in_one_mask_of_many_is_found(write):
    files = {f"images/{i:03}.png": SIZE for i in range(150)}
    files |= {f"masks/{i:03}.png": row(0, 2, 11, 10 if i == 77 else 0) for i in range(150)}
    dataset = read_segmentation(write(files), "train", ignore=[11])
    assert (dataset.classes, first_mask(dataset)) == (["0", "2", "10"], [0, 1, 255, 0])
    pickled = pickle.dumps(dataset.load_mask)
    assert len(pickled) < 500
    assert pickle.loads(pickled)(dataset.samples[77].mask).tolist() == [[0, 1, 255, 2]]


@pytest.mark.parametrize(
    "mask",
    [row(0, 255, 255, 0), row(0, 1, 1, 0, dtype=bool), np.dstack([row(0, 255, 255, 0)] * 3)],
)
def test_black_and_white_masks_have_two_classes(write, mask):
    assert first_mask(read_segmentation(write(plain(mask)), "train")) == [0, 1, 1, 0]
    named = read_segmentation(write(plain(mask, classes__txt="ground\ncrack")), "train")
    assert (named.classes, first_mask(named)) == (["ground", "crack"], [0, 1, 1, 0])


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"images/a.jpg": SIZE, "masks/b.png": SIZE}, "expected images/NAME.jpg with masks/"),
        ({"images/a.jpg": SIZE, "masks/a.jpg": SIZE}, "save masks as PNG"),
        (plain(RED_BLUE, classes__csv="name,r,g,b\n,1,2,3"), "a class has no name"),
        (plain(RED_BLUE), "needs a colour table"),
        (plain(row(255, 255, 255, 255)), "Every pixel"),
        (plain(RED_BLUE, classes__txt="a 1 2 3\nb 1 2 3"), "to two classes"),
        (plain(np.arange(300, dtype=np.uint16)[None]) | {"images/a.jpg": (300, 1)}, "instance"),
        ({"training/images/a.jpg": SIZE, "training/v2.0/labels/a.png": SIZE}, "v1.2"),
    ],
)
def test_unusable_folders_name_the_cause(write, files, cause):
    with pytest.raises(DataError, match=cause):
        read_segmentation(write(files), "train")


COLOURS = {0: (0, 0, 0), 1: (1, 0, 0), 2: (0, 0, 1), 3: (255, 255, 255)}
ENCODINGS = {
    "grey": lambda mask: mask,
    "16-bit": lambda mask: mask.astype(np.uint16) * 1000,
    "palette": lambda mask: with_palette(mask, COLOURS),
    "rgb": lambda mask: with_palette(mask, COLOURS).convert("RGB"),
    "rgba": lambda mask: with_palette(mask, COLOURS).convert("RGBA"),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(
    mask=arrays(np.uint8, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 3)),
    order=st.permutations("abcd"),
)
def test_written_masks_are_read_back(write, encoding, mask, order):
    table = [
        {"id": i * (1000 if encoding == "16-bit" else 1), "name": name}
        | ({"color": COLOURS[i]} if "rgb" in encoding else {})
        for i, name in enumerate("abcd")
    ]
    files = plain(ENCODINGS[encoding](mask), classes__json={"classes": table})
    root = write(files | {"images/a.jpg": mask.shape[::-1]})
    dataset = read_segmentation(root, "train", [[name] for name in order])
    assert [order[label] for label in first_mask(dataset)] == ["abcd"[i] for i in mask.ravel()]


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 5)))
def test_areas_are_those_of_the_loaded_mask(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("areas") / "mask.png"
    loader = MaskLoader(read_indices, {0: 1, 1: 0, 2: 0, 3: 2})
    for rewritten in (values, np.tile(values[::-1] // 2, (3, 3))):
        Image.fromarray(rewritten).save(path.with_name("new.png"))
        path.with_name("new.png").replace(path)
        mask = loader(path)
        assert loader.areas(path) == Counter(mask[mask != 255].tolist())
