import json

import numpy as np
import pytest

from gcisg_plugins.data import (
    check_dataset,
    class_palette,
    draw_boxes,
    draw_caption,
    draw_mask,
    load_image,
    read_dataset,
    save_contact_sheet,
    write_scenes,
)
from gcisg_plugins.errors import DataError

CLASSES = {
    "detection": ["car", "person"],
    "segmentation": ["sky", "building", "road", "tree", "car", "person"],
    "classification": ["building", "car", "person", "tree"],
}


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*.*")}


@pytest.mark.parametrize("task", CLASSES)
@pytest.mark.parametrize("style", ["synthetic", "real"])
def test_scenes_pass_the_check_and_are_left_untouched(tmp_path, task, style):
    root = write_scenes(tmp_path / "set", task, style, 4, seed=0, size=(96, 64))
    report = check_dataset(root)
    result = json.loads(json.dumps(report.to_dict()))
    assert report.usable
    assert (result["task"], result["images"], result["problems"]) == (task, 4, [])
    assert result["classes"] == CLASSES[task]
    assert all(result["counts"][name] > 0 for name in CLASSES[task])
    if task == "segmentation":
        assert sum(result["counts"].values()) == 4 * 96 * 64
    save_contact_sheet(report, tmp_path / "sheet.png")
    assert load_image(tmp_path / "sheet.png").std() > 0
    assert contents(root) == contents(write_scenes(tmp_path / "again", task, style, 4, 0, (96, 64)))


def test_styles_share_their_shapes_and_masks_fit_the_boxes(tmp_path):
    def read(task, style):
        return read_dataset(write_scenes(tmp_path / task / style, task, style, 8, seed=3), "train")

    voc, coco = read("detection", "synthetic"), read("detection", "real")
    masks = read("segmentation", "real")
    assert (voc.layout, coco.layout) == ("voc", "coco")
    for flat, real, masked in zip(voc.samples, coco.samples, masks.samples, strict=True):
        assert [box.xyxy for box in flat.objects] == [box.xyxy for box in real.objects]
        assert all(box.segmentation for box in real.objects)
        assert np.abs(load_image(flat.image).astype(int) - load_image(real.image)).mean() > 20
        outside = masks.load_mask(masked.mask) >= masks.classes.index("car")
        for x0, y0, x1, y1 in (map(int, box.xyxy) for box in flat.objects):
            outside[y0:y1, x0:x1] = False
        assert not outside.any()


def test_check_covers_every_split_and_decodes_every_image(write):
    noise = np.random.default_rng(0).integers(0, 256, (20, 40, 3), np.uint8)
    png = (write({"a.png": noise}) / "a.png").read_bytes()
    files = {"train/cat/a.png": png, "val/dog/b.png": png, "val/cat/c.png": png[:99] + png[-12:]}
    report = check_dataset(write(files))
    assert (report.usable, report.counts) == (True, {"cat": 1, "dog": 1})
    assert report.problems[0].files[0].startswith("val/cat/c.png")


def test_unlabelled_folder_and_labels_of_another_tool(write, problems):
    report = check_dataset(write({"a.jpg": (4, 4), "a.json": {"shapes": []}}))
    assert (report.usable, report.task, report.images) == (True, "unlabelled", 1)
    assert list(problems(report).values()) == [["a.json"]]


@pytest.mark.parametrize(
    "files", [{}, {"a.jpg": b""}, {"images/a.jpg": (4, 4), "masks/b.png": (4, 4)}]
)
def test_unusable_folder_gives_a_report(write, files, tmp_path):
    report = check_dataset(write(files))
    assert not report.usable
    assert "no usable images" in report.to_dict()["problems"][-1]["kind"]
    with pytest.raises(DataError):
        save_contact_sheet(report, tmp_path / "sheet.png")


def test_drawing_marks_a_copy():
    image = np.zeros((60, 80, 3), np.uint8)
    boxed = draw_boxes(image, np.array([[10.0, 30, 40, 50]]), np.array([1]), ["a", "b"], [0.5])
    assert (boxed[49, 39] == class_palette(2)[1]).all()
    assert not boxed[40, 20].any()
    assert not draw_boxes(image, np.zeros((0, 4)), [], ["a"]).any()
    mask = np.full((60, 80), 255, np.uint8)
    mask[0] = 3
    assert draw_mask(image, mask).any(axis=2).tolist() == (mask == 3).tolist()
    assert draw_caption(image, "vélo").any()
    assert not image.any()


def test_palette_colours_are_distinct_and_stable():
    palette = class_palette(255)
    assert (palette.dtype, len(np.unique(palette, axis=0))) == (np.uint8, 255)
    assert (palette[:5] == class_palette(5)).all()


@pytest.mark.parametrize("task", ["detection", "segmentation"])
def test_a_folder_of_a_synthetic_and_a_real_set_is_refused(tmp_path, task):
    write_scenes(tmp_path / "Renders_v2", task, "synthetic", 2, seed=0)
    write_scenes(tmp_path / "real", task, "real", 2, seed=1)
    assert "two sets, Renders_v2 and real" in check_dataset(tmp_path).error
    assert check_dataset(tmp_path / "real").images == 2
