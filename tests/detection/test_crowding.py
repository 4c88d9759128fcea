"""Pasting objects over one another."""

import numpy as np
import pytest
import torch
from detectron2.structures import Boxes, Instances, pairwise_iou

from gcisg_plugins.detection.crowding import paste_objects, with_pasted_objects


def scene(boxes, label):
    """Flat objects on black, whose colour gives their class."""
    image = torch.zeros(3, 96, 160, dtype=torch.uint8)
    for left, top, right, bottom in boxes:
        image[label, top:bottom, left:right] = 255
    truth = Instances(
        (96, 160), gt_boxes=Boxes(torch.tensor(boxes)), gt_classes=torch.full((len(boxes),), label)
    )
    return {"image": image, "instances": truth}


def test_every_box_still_shows_its_class_and_nothing_else_is_painted():
    np.random.seed(0)
    overlapping, classes = 0, set()
    for _ in range(40):
        batch = [scene([(60, 30, 90, 54)], 0), scene([(70, 40, 90, 60)], 1)]
        paste_objects(batch, 6)
        assert batch[0]["instances"].gt_boxes.tensor[0].tolist() == [60, 30, 90, 54]
        classes |= set(batch[0]["instances"].gt_classes.tolist())
        for image, truth in (record.values() for record in batch):
            unboxed = image.clone()
            for box, label in zip(truth.gt_boxes.tensor.int(), truth.gt_classes, strict=True):
                left, top, right, bottom = box.tolist()
                assert 0 <= left < right <= 160 and 0 <= top < bottom <= 96
                assert image[label, top:bottom, left:right].float().mean() > 0.15 * 255
                unboxed[:, top:bottom, left:right] = 0
            assert image.dtype == torch.uint8 and not unboxed.any()
            overlapping += bool(pairwise_iou(truth.gt_boxes, truth.gt_boxes).triu(1).any())
    assert overlapping > 30 and classes == {0, 1}


@pytest.mark.parametrize("boxes", [[], [(0, 30, 40, 60)], [(50, 50, 55, 55)]])
def test_cut_and_tiny_objects_are_not_pasted(boxes):
    np.random.seed(0)
    batch = [scene(boxes, 0) for _ in range(8)]
    paste_objects(batch, 6)
    assert all(torch.equal(each["image"], scene(boxes, 0)["image"]) for each in batch)


def test_unlabelled_and_empty_images_get_no_objects():
    np.random.seed(0)
    batch = [scene([(60, 30, 90, 54)], 0), scene([], 0), {"image": torch.zeros(3, 96, 160)}]
    paste_objects(batch, 20)
    assert not any(each["image"].any() for each in batch[1:]) and "instances" not in batch[2]


def test_pseudo_labelled_images_are_crowded_in_a_copy_that_stays_unlabelled():
    np.random.seed(0)
    records = [scene([(60, 30, 90, 54)], 0), scene([], 0)]
    labels = [each.pop("instances") for each in records]
    crowded, more = with_pasted_objects(records, labels, 20)
    assert len(more[0]) > len(labels[0]) == 1 and len(more[1]) == 0
    assert crowded[0]["image"].sum() > records[0]["image"].sum() == 30 * 24 * 255
    assert all(list(each) == ["image"] for each in (*records, *crowded))
