import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from gcisg_plugins.data import check_dataset, list_images, read_dataset, read_detection
from gcisg_plugins.errors import DataError

SIZE = (100, 50)
CAR = ("car", 11, 11, 30, 30)
CAR_ROW = "0 0.2 0.4 0.2 0.4\n"
CAR_BOX = ("car", (10, 10, 30, 30))


def voc(*objects, size=SIZE, extra=""):
    body = "".join(
        f"<object><name>{name}</name>{extra}<bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin>"
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>"
        for name, x0, y0, x1, y1 in objects
    )
    size = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>{size}{body}</annotation>"


def coco(*file_names, **fields):
    return {
        "images": [{"id": i, "file_name": name} for i, name in enumerate(file_names)],
        "annotations": [
            {"id": i, "image_id": i, "category_id": 7, "bbox": [10, 10, 20, 20], **fields}
            for i in range(len(file_names))
        ],
        "categories": [{"id": 7, "name": "car"}],
    }


def boxes(dataset):
    return [
        [(dataset.classes[box.label], tuple(round(v, 4) for v in box.xyxy)) for box in s.objects]
        for s in dataset.samples
    ]


def names(dataset):
    return [sample.image.relative_to(dataset.root).as_posix() for sample in dataset.samples]


@pytest.mark.parametrize("inside", ["", "VOC2012"])
def test_sim10k_loads_as_unpacked_and_counts_skipped_names(write, inside):
    xml = voc(CAR, ("motorbike", 1, 1, 5, 5))
    root = write({"VOC2012/JPEGImages/33.jpg": SIZE, "VOC2012/Annotations/33.xml": xml})
    dataset = read_detection(root / inside, "train", [["car"]])
    assert boxes(dataset) == [[CAR_BOX]]
    assert "boxes of class 'motorbike' skipped: 1" in dataset.summary()


def test_voc_boxes_are_shifted_clipped_and_dropped(write):
    xml = voc(("car", 0, 0, 20, 20), ("car", 91, 11, 130, 40), ("car", 120, 1, 130, 10))
    dataset = read_detection(write({"a.jpg": SIZE, "a.xml": xml}), "train")
    assert boxes(dataset) == [[("car", (0, 0, 20, 20)), ("car", (90, 10, 100, 40))]]
    assert {problem.kind: problem.count for problem in dataset.problems} == {
        "boxes clipped to the image": 1,
        "boxes that are empty or outside the image dropped": 1,
    }


def test_cityscapes_instances_give_cars_and_a_crowd(write):
    ids = np.full((50, 100), 7, np.uint16)
    ids[5:15, 10:30], ids[20:30, 40:50], ids[35:45, :20], ids[:9, 60:80] = 26000, 26001, 26, 27000
    ids[40:45, 90] = 26002  # one pixel wide
    files = {}
    for stem, mask in (("ulm_0_1", ids), ("ulm_0_2", np.full_like(ids, 7))):
        files[f"leftImg8bit_trainvaltest/leftImg8bit/val/ulm/{stem}_leftImg8bit.png"] = SIZE
        files[f"gtFine_trainvaltest/gtFine/val/ulm/{stem}_gtFine_instanceIds.png"] = mask
    first, second = read_detection(write(files), "val", [["car"]]).samples
    assert [(box.xyxy, box.crowd, box.area) for box in first.objects] == [
        ((0, 35, 19, 44), True, 200),
        ((10, 5, 29, 14), False, 200),
        ((40, 20, 49, 29), False, 100),
    ]
    assert second.objects == []


def test_images_without_boxes_are_kept(write):
    root = write({"a.jpg": SIZE, "a.xml": voc(CAR), "b.jpg": SIZE, "b.xml": voc()})
    assert boxes(read_detection(root, "train")) == [[CAR_BOX], []]


def test_coco_ids_may_start_at_zero(write):
    root = write({"a.jpg": SIZE, "b.jpg": SIZE, "labels.json": coco("a.jpg", "b.jpg")})
    assert boxes(read_detection(root, "val")) == [[CAR_BOX], [CAR_BOX]]


SPLIT_LAYOUTS = {
    "coco": {
        "train2017/t.jpg": SIZE,
        "val2017/v.jpg": SIZE,
        "annotations/instances_train2017.json": coco("t.jpg"),
        "annotations/instances_val2017.json": coco("v.jpg"),
        "annotations/person_keypoints_val2017.json": coco("v.jpg"),
    },
    "coco, one file": {
        "images/train/t.jpg": SIZE,
        "images/val/v.jpg": SIZE,
        "all.json": coco("C:\\data\\train\\t.jpg", "/mnt/data/val/v.png"),
    },
    "roboflow coco": {
        "train/t.jpg": SIZE,
        "valid/v.jpg": SIZE,
        "test/x.jpg": SIZE,
        "train/_annotations.coco.json": coco("t.jpg"),
        "valid/_annotations.coco.json": coco("v.jpg"),
        "test/_annotations.coco.json": coco("x.jpg"),
    },
    "voc lists": {
        "JPEGImages/t.jpg": SIZE,
        "JPEGImages/v.JPG": SIZE,
        "Annotations/t.xml": voc(CAR),
        "Annotations/v.XML": "\ufeff" + voc(CAR),
        "ImageSets/Main/trainval.txt": "t\r\nv\r\n",
        "ImageSets/Main/val.txt": "\ufeffv\r\n",
        "ImageSets/Segmentation/val.txt": "t\n",
    },
    "roboflow yolo": {
        "export/train/images/t.jpg": SIZE,
        "export/valid/images/v.jpg": SIZE,
        "export/train/labels/t.txt": CAR_ROW,
        "export/valid/labels/v.txt": "\ufeff" + CAR_ROW.replace("\n", "\r\n"),
        "export/data.yaml": "train: ../train/images\nval: ../valid/images\nnames: ['car']",
        "export/README.roboflow.txt": "Exported.",
        "export/train/images/._t.jpg": b"\0\5",
        "__MACOSX/export/train/labels/t.txt": b"\0\5",
    },
    "yolo, splits named in yaml": {
        "images/day/t.jpg": SIZE,
        "images/night/v.jpg": SIZE,
        "labels/day/t.txt": CAR_ROW,
        "labels/night/v.txt": CAR_ROW,
        "cars.yaml": "train: images/day\nval: [images/night]\nnames:\n  0: car",
    },
    "darknet": {
        "obj/t.jpg": SIZE,
        "obj/v.jpg": SIZE,
        "obj/t.txt": CAR_ROW,
        "obj/v.txt": CAR_ROW,
        "obj.names": "car\n",
        "train.txt": "data/obj/t.jpg\n",
        "valid.txt": "data\\obj\\v.jpg\n",
    },
}


@pytest.mark.parametrize("layout", SPLIT_LAYOUTS)
@pytest.mark.parametrize("split", ["train", "val"])
def test_each_split_is_read_alone(write, layout, split):
    root = write(SPLIT_LAYOUTS[layout])
    dataset = read_dataset(root, split)
    assert boxes(dataset) == [[CAR_BOX]]
    assert dataset.samples[0].image.stem == split[0]
    assert dataset.problems == []
    assert list_images(root, split) == [dataset.samples[0].image]


def test_splits_that_only_the_json_files_know(write, caplog, problems):
    files = {"images/t.jpg": SIZE, "images/v.jpg": SIZE, "val.json": coco("v.jpg")}
    root = write({**files, "train.json": coco("t.jpg")})
    assert names(read_detection(root, "val")) == ["images/v.jpg"]
    assert len(list_images(root, "train")) == 2
    assert "all images are used" in caplog.text
    leaky = check_dataset(write({**files, "train.json": coco("t.jpg", "v.jpg")}))
    assert problems(leaky) == {"images in more than one split": ["images/v.jpg"]}


def test_scenes_that_repeat_a_name_keep_their_own_labels(write):
    files = {f"images/{scene}/1.jpg": SIZE for scene in "ab"}
    files |= {f"annotations/{scene}/1.xml": voc((scene, *CAR[1:])) for scene in "ab"}
    assert [found[0][0] for found in boxes(read_detection(write(files), "train"))] == ["a", "b"]


def test_roboflow_project_category_is_no_class(write):
    document = coco("a.jpg")
    document["categories"] = [
        {"id": 0, "name": "traffic", "supercategory": "none"},
        {"id": 10, "name": "bus", "supercategory": "traffic"},
        {"id": 7, "name": "car", "supercategory": "traffic"},
    ]
    root = write({"a.jpg": SIZE, "_annotations.coco.json": document})
    assert read_detection(root, "train").classes == ["car", "bus"]


@pytest.mark.parametrize(
    "segmentation", [[[10, 10, 30, 10, 30, 30]], {"counts": "abc", "size": [50, 100]}]
)
def test_coco_crowd_area_and_outline_are_passed_on(write, segmentation):
    document = coco("a.jpg", iscrowd=1, area=200, segmentation=segmentation)
    root = write({"a.jpg": SIZE, "labels.json": "\ufeff" + json.dumps(document)})
    [box] = read_detection(root, "train").samples[0].objects
    assert (box.crowd, box.area, box.segmentation) == (True, 200, segmentation)


def test_yolo_polygons_poses_and_missing_files(write):
    polygon = write({"a.jpg": SIZE, "b.jpg": SIZE, "a.txt": "3 .1 .2 .3 .2 .3 .6"})
    dataset = read_detection(polygon, "train")
    assert boxes(dataset) == [[("3", CAR_BOX[1])], []]
    np.testing.assert_allclose(
        dataset.samples[0].objects[0].segmentation, [[10, 10, 30, 10, 30, 30]]
    )
    yaml = "kpt_shape: [1, 2]\nnames: [car]"
    pose = write({"a.jpg": SIZE, "a.txt": CAR_ROW.strip() + " .9 .9", "data.yaml": yaml})
    assert boxes(read_detection(pose, "train")) == [[CAR_BOX]]


def test_difficult_objects_are_trained_on_but_not_scored(write):
    root = write({"a.jpg": SIZE, "a.xml": voc(CAR, extra="<difficult>1</difficult>")})
    assert not read_detection(root, "train").samples[0].objects[0].crowd
    assert read_detection(root, "val").samples[0].objects[0].crowd


def test_size_is_that_of_the_upright_image(write, problems):
    photo = Image.new("RGB", SIZE)
    photo.getexif()[274] = 6
    stated = {"a": (50, 100), "b": (100, 50), "c": (640, 480), "d": (0, 0)}
    files = {f"{stem}.xml": voc(CAR, size=size) for stem, size in stated.items()}
    dataset = read_detection(write(files | {f"{stem}.jpg": photo for stem in stated}), "train")
    assert [(sample.width, sample.height) for sample in dataset.samples] == [(50, 100)] * 3
    assert problems(dataset) == {
        "images labelled before their EXIF rotation skipped": ["b.jpg"],
        "images whose labels state another size (boxes are not rescaled)": ["c.jpg"],
    }


def test_classes_follow_the_spec(write):
    objects = [(name, *CAR[1:]) for name in ("Traffic_Light", "van", "vehicle", "dog")]
    root = write({"a.jpg": SIZE, "a.xml": voc(*objects)})
    dataset = read_detection(root, "val", [["car", "vehicle", "van"], ["bus"], ["traffic light"]])
    assert dataset.classes == ["car", "bus", "traffic light"]
    assert [box.label for box in dataset.samples[0].objects] == [2, 0, 0]
    assert "class 'bus' is not in the data" in dataset.summary()
    with pytest.raises(DataError, match="its classes are Traffic_Light, dog, van, vehicle"):
        read_detection(root, "val", [["car"]])


def test_one_bad_file_does_not_lose_the_rest(write, problems, cut_short):
    files = {f"{stem}.xml": voc(CAR) for stem in "acd"} | {"b.xml": voc(CAR)[:-20]}
    files |= {"a.jpg": SIZE, "b.jpg": SIZE, "c.jpg": cut_short(".jpg"), "e.jpg": SIZE}
    dataset = read_detection(write(files), "train")
    assert names(dataset) == ["a.jpg"]
    named = sorted(files[0].split()[0] for files in problems(dataset).values())
    assert named == ["b.xml", "c.jpg", "d.xml", "e.jpg"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "images but no labels"),
        ({"a.txt": "0 20 20 20 20"}, "a.txt.*line 1.*fractions"),
        ({"a.txt": "\n1 .5 .5 .1 .1", "classes.txt": "car"}, "line 2: there is no class 1"),
        ({"a.txt": CAR_ROW, "classes.txt": "car", "d.yaml": "names: [bus]"}, "differently"),
        ({"a.xml": voc(CAR), "a.png": SIZE}, "a.jpg or to .*a.png"),
        ({"a.xml": voc()}, "no box"),
        ({"a.xml": voc(("car", "nan", 1, 5, 5))}, "no box"),
        ({"a.xml": '<!DOCTYPE a [<!ENTITY b "c">]>' + voc(CAR)}, "a.xml cannot be read"),
        ({"x.json": coco("a.jpg"), "y.json": coco("a.jpg")}, "x.json and .*y.json"),
        ({"x.json": json.dumps(coco("a.jpg"))[:-9]}, "x.json cannot be read"),
        ({"x.json": coco("a.jpg", bbox=[1, 2])}, "not \\[x, y, width, height"),
        ({"x.json": coco("b.jpg")}, "missing.*b.jpg"),
    ],
)
def test_unusable_folders_name_the_cause(write, files, cause):
    with pytest.raises(DataError, match=cause):
        read_detection(write({"a.jpg": SIZE, **files}), "train")


def test_oversized_annotation_is_refused_unread(write):
    root = write({"a.jpg": SIZE})
    with (root / "a.xml").open("wb") as file:
        file.truncate(2**27)
    with pytest.raises(DataError, match="over the limit of 64 MiB"):
        read_detection(root, "train")


CLASSES = ["car", "traffic light", "vélo"]


@st.composite
def labelled_images(draw):
    size = draw(st.tuples(st.integers(2, 60), st.integers(2, 60)))
    xs, ys = (st.sets(st.integers(0, n), min_size=2, max_size=2).map(sorted) for n in size)
    found = draw(st.lists(st.tuples(st.sampled_from(CLASSES), xs, ys), min_size=1, max_size=3))
    return size, [(name, (x0, y0, x1, y1)) for name, (x0, x1), (y0, y1) in found]


def as_voc(images):
    return {
        f"Annotations/{i}.xml": voc(*((n, a + 1, b + 1, c, d) for n, (a, b, c, d) in found), size=s)
        for i, (s, found) in enumerate(images)
    }


def as_yolo(images):
    return {"classes.txt": "\n".join(CLASSES)} | {
        f"labels/{i}.txt": "\n".join(
            f"{CLASSES.index(n)} {(a + c) / 2 / w} {(b + d) / 2 / h} {(c - a) / w} {(d - b) / h}"
            for n, (a, b, c, d) in found
        )
        for i, ((w, h), found) in enumerate(images)
    }


def as_coco(images):
    document = coco(*(f"{i}.png" for i in range(len(images))))
    document["categories"] = [{"id": 5 * i, "name": name} for i, name in enumerate(CLASSES)]
    document["annotations"] = [
        {"image_id": i, "category_id": 5 * CLASSES.index(n), "bbox": [a, b, c - a, d - b]}
        for i, (_, found) in enumerate(images)
        for n, (a, b, c, d) in found
    ]
    document["images"].reverse()
    return {"labels.json": document}


@pytest.mark.parametrize("encode", [as_voc, as_yolo, as_coco])
@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(images=st.lists(labelled_images(), min_size=1, max_size=3))
def test_written_boxes_are_read_back(write, encode, images):
    photos = {f"images/{i}.png": size for i, (size, _) in enumerate(images)}
    dataset = read_dataset(write(photos | encode(images)), "train")
    sizes = [(sample.width, sample.height) for sample in dataset.samples]
    assert list(zip(sizes, boxes(dataset), strict=True)) == images
    assert dataset.problems == []
