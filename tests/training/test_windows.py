import numpy as np
import pytest
import torch
from torch.nn.functional import avg_pool2d
from torch.testing import assert_close

from gcisg_plugins.training.windows import in_windows


@pytest.mark.parametrize("seed", range(20))
def test_windows_leave_a_local_networks_maps_as_they_are(seed):
    random = np.random.default_rng(seed)
    shrink = int(random.integers(1, 4))
    sides, size = random.integers(1, 12, (2, 2))
    stride = random.integers(1, size + 1)
    images, seen = torch.randn(2, 3, *(shrink * sides)), []

    def network(batch):
        seen.append(batch.shape[2:])
        return avg_pool2d(batch, shrink)

    found = in_windows(network, images, (shrink * size).tolist(), (shrink * stride).tolist())
    assert_close(found, avg_pool2d(images, shrink))
    assert seen == [tuple(shrink * np.minimum(sides, size))]


def test_overlaps_are_averaged_and_the_last_window_ends_at_the_edge():
    def first_pixel(batch):
        return batch[..., :1].expand_as(batch)

    found = in_windows(first_pixel, torch.arange(6.0).view(1, 1, 1, 6), (1, 3), (1, 2))
    assert found.flatten().tolist() == [0, 0, 1, 2.5, 2.5, 3]
