"""Filling the gaps in a renderer's labels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from mmengine.registry import init_default_scope
from PIL import Image

from gcisg_plugins.data import IGNORE
from gcisg_plugins.errors import ConfigError
from gcisg_plugins.segmentation import FolderSegDataset
from gcisg_plugins.segmentation.transforms import without_gaps


@pytest.mark.parametrize("widest", [1, 2, 7, 8])
def test_gaps_up_to_the_limit_fill_and_a_lone_pole_keeps_its_place(widest):
    mask = np.zeros((4, 80), np.uint8)
    mask[:, [10, 11 + widest, 13 + 2 * widest, 60]] = 1
    expected = mask.copy()
    expected[:, 10 : 11 + widest] = 1
    assert np.array_equal(without_gaps(mask, [0, 1], widest), expected)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(arrays(np.uint8, (9, 12), elements=st.sampled_from([0, 1, 2, IGNORE])), st.integers(0, 6))
def test_a_pixel_only_passes_to_a_later_class_that_is_present(mask, widest):
    filled = without_gaps(mask, [0, 1, 2], widest)
    assert (filled >= mask).all() and set(filled.flat) <= set(mask.flat)
    assert np.array_equal(filled == IGNORE, mask == IGNORE)


def test_the_dataset_fills_for_its_rarer_class_and_never_for_scoring(tmp_path):
    init_default_scope("mmseg")
    mask = np.ones((32, 48), np.uint8)
    mask[:, 10:31:4] = 0
    for part, pixels in (("images", np.stack([mask * 200] * 3, 2)), ("labels", mask)):
        (tmp_path / part).mkdir()
        Image.fromarray(pixels).save(tmp_path / part / "fence.png")
    steps = [{"type": name} for name in ("LoadImageFromFile", "LoadAnnotations", "PackSegInputs")]
    labels = FolderSegDataset(str(tmp_path), steps, fill_gaps=3)[0]["data_samples"].gt_sem_seg.data
    mask[:, 10:31] = 0
    assert np.array_equal(labels[0], mask)
    with pytest.raises(ConfigError, match="training split"):
        FolderSegDataset(str(tmp_path), steps, "val", fill_gaps=3)
