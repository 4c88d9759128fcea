import pytest
import torch

from gcisg_plugins.data import IGNORE
from gcisg_plugins.segmentation.mixing import paste_classes


@pytest.mark.parametrize("seed", range(3))
def test_each_pixel_keeps_the_label_of_the_image_that_it_came_from(seed):
    torch.manual_seed(seed)
    truth = torch.tensor([*range(6), IGNORE])[torch.randint(7, (2, 8, 8))]
    source, target = truth[:, None].expand(-1, 3, -1, -1).float(), torch.full((3, 3, 8, 8), -1.0)
    guesses = torch.rand(3, 6, 8, 8).softmax(1)
    mixed, labels = paste_classes(source, truth, target, guesses)
    labels, origin = labels.movedim(1, -1), mixed[:, 0].long()
    pasted = origin >= 0
    assert 0 < pasted.float().mean() < 1
    assert IGNORE not in origin
    assert labels[pasted].equal(torch.eye(6)[origin[pasted]])
    assert labels[~pasted].equal(guesses.movedim(1, -1)[~pasted])
