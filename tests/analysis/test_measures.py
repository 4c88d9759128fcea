import json
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gcisg_plugins.analysis import (
    ImageSet,
    alpha_by_depth,
    cka_by_stage,
    feature_histograms,
    grad_cam,
    label_free_measures,
    match_rate,
)
from gcisg_plugins.analysis.alignment import BIN_EDGES
from gcisg_plugins.analysis.stability import MATCH_STYLE, Matches, count_matches, restyled
from gcisg_plugins.augment import Style
from gcisg_plugins.cli.hosts import load_model
from gcisg_plugins.methods import da_layers, domain_split, fold_da
from gcisg_plugins.training.trained import Detections
from tests.analysis.runs import TASKS, tiny_run

seeds = st.integers(0, 2**32 - 1)
loaded = cache(load_model)


@pytest.fixture
def model_of(tmp_path_factory):
    return lambda *run: loaded(tiny_run(tmp_path_factory.getbasetemp(), *run))


def real_images(model, count=3):
    return list(ImageSet.open(model.run.val[0]).sample(count))


def boxes(*rows):
    table = np.array(rows, np.float32).reshape(-1, 6)
    return Detections(table[:, :4], table[:, 4].astype(int), table[:, 5])


CAR = (0, 0, 10, 10, 0, 0.9)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (np.array([0.6, 0.4]), np.array([0.9, 0.1]), (1, 1)),
        (np.array([0.6, 0.4]), np.array([0.4, 0.6]), (0, 1)),
        (np.array([[0, 1], [2, 2]]), np.array([[0, 1], [2, 0]]), (3, 4)),
        (boxes(CAR), boxes((1, 0, 11, 10, 0, 0.6)), (1, 1)),
        (boxes(CAR), boxes((6, 0, 16, 10, 0, 0.9)), (0, 1)),
        (boxes(CAR), boxes((0, 0, 10, 10, 1, 0.9)), (0, 1)),
        (boxes(CAR), boxes((0, 0, 10, 10, 0, 0.2)), (0, 1)),
        (boxes(CAR, CAR), boxes(CAR), (1, 2)),
        (boxes(CAR), boxes(), (0, 1)),
        (boxes(), boxes(CAR), (0, 0)),
    ],
)
def test_what_counts_as_a_match(before, after, expected):
    assert count_matches(before, after) == Matches(*expected)


@given(seeds, st.integers(0, 12))
def test_boxes_match_themselves_in_any_order(seed, count):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 6, (count, 2))
    rows = np.c_[corners, corners + 10, rng.integers(2, size=count), np.ones(count)]
    assert count_matches(boxes(*rows), boxes(*rng.permutation(rows))) == Matches(count, count)


@given(seeds)
def test_a_style_depends_on_its_seed_alone(seed):
    image = np.random.default_rng(seed).integers(256, size=(9, 7, 3), dtype=np.uint8)
    first = restyled(image, MATCH_STYLE, seed)
    torch.rand(1)
    assert np.array_equal(first, restyled(image, MATCH_STYLE, seed))
    assert not np.array_equal(first, restyled(image, MATCH_STYLE, seed + 1))
    assert np.array_equal(image, restyled(image, Style(), seed))


@given(seeds, st.integers(0, 12))
def test_a_sample_starts_with_each_smaller_one(seed, limit):
    images = ImageSet([np.zeros((1, 1), np.uint8)] * 10)
    few, every = ([name for name, _ in images.sample(n, seed).named()] for n in (limit, None))
    assert few == every[:limit]
    assert len(set(every)) == 10


@pytest.mark.parametrize("task", TASKS)
def test_measures_repeat_and_leave_the_global_generator_alone(model_of, task):
    model = model_of(task)
    images, state = real_images(model, 2), torch.get_rng_state()
    measures = label_free_measures(model, images)
    assert torch.equal(state, torch.get_rng_state())
    assert json.dumps(measures, allow_nan=False) == json.dumps(label_free_measures(model, images))
    for stages in measures["cka"].values():
        assert len(stages) == (3 if task == "detection" else 4)
        assert all(0 < value < 1 for value in stages)


@pytest.mark.parametrize("task", TASKS)
def test_nothing_changed_is_a_perfect_match(model_of, task):
    model = model_of(task)
    images = real_images(model, 2)
    assert match_rate(model, images, style=Style(), least_score=0).percent == 100
    for stages in cka_by_stage(model, fold_da(model.backbone), images).values():
        assert stages == pytest.approx([1] * len(stages))


@pytest.mark.parametrize("task", TASKS)
def test_grad_cam_covers_the_image_and_leaves_no_trace(model_of, task):
    model = model_of(task)
    if task == "detection":  # after two steps it calls every box background; reverse that
        model = load_model(model.run.folder)
        model.network.roi_heads.box_predictor.cls_score.weight.data.neg_()
    (image,) = real_images(model, 1)
    with torch.no_grad():
        maps = [grad_cam(model, image, label) for label in range(len(model.run.classes))]
    assert max(each.heat.max() for each in maps) == 1
    assert all(each.heat.shape == each.view.shape[:2] and each.heat.min() >= 0 for each in maps)
    assert task == "classification" or np.array_equal(maps[0].view, image)
    assert all(weight.grad is None for weight in model.network.parameters())
    assert not model.backbone._forward_hooks


def test_grad_cam_of_a_frozen_backbone_with_a_linear_head_is_cam(model_of):
    model = model_of("classification", "baseline", "model.frozen_backbone=True")
    (image,) = real_images(model, 1)
    saliency = grad_cam(model, image)
    assert saliency.label == model.predict(image).argmax()
    weights = model.network.head[0].weight.detach()[saliency.label]
    cam = torch.einsum("c,nchw->nhw", weights, model.backbone(model.prepare(image))[-1]).relu()
    cam = torch.nn.functional.interpolate(cam[None], 64, mode="bilinear")[0, 0]
    np.testing.assert_allclose(saliency.heat, (cam / cam.max()).nan_to_num().cpu(), atol=1e-4)


def test_grad_cam_reaches_the_patches_of_a_transformer(model_of):
    model = model_of(
        "classification",
        "baseline",
        "model.backbone=vit_tiny_patch16_224",
        "model.pretrained=None",
        "model.backbone_options.img_size=64",
        "model.backbone_options.depth=4",
    )
    images = real_images(model, 2)
    assert any(grad_cam(model, image).heat.std() > 0 for image in images)
    assert label_free_measures(model, images)["cka"] is None


@pytest.mark.parametrize("task", TASKS)
def test_histograms_equal_those_of_all_the_outputs_at_once(model_of, task):
    model = model_of(task)
    images, layers = real_images(model), da_layers(model.network)
    found = feature_histograms(model, iter(images), iter(images))
    assert [each.layer for each in found] == list(alpha_by_depth(model.network))
    assert all(layer.eval_domain == "target" for layer in layers.values())

    sampled, outputs = found[5], []
    layer = layers[sampled.layer]
    inputs = torch.cat([model.prepare(image) for image in images] * 2)
    hook = layer.register_forward_hook(lambda *call: outputs.append(call[2].clone()))
    with hook, torch.no_grad(), domain_split(model.network, len(images)):
        model.backbone(inputs)
        standard = (outputs[0] - layer.bias[:, None, None]) / layer.weight[:, None, None]
    for counts, part in zip((sampled.source, sampled.target), standard.chunk(2), strict=True):
        for row, channel in zip(counts, sampled.channels, strict=True):
            expected, _ = np.histogram(part[:, channel].clamp(-4, 4).cpu(), BIN_EDGES)
            assert row.sum() == expected.sum()
            assert np.abs(row - expected).sum() <= 4  # rounding at an edge
