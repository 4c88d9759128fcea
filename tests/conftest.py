import shutil

import pytest
import torch
import torchvision
from hypothesis import settings

from tests.bench import HAS_DETECTRON2, Bench

collect_ignore = [] if HAS_DETECTRON2 else ["detection"]
settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def imagenet_file(tmp_path_factory):
    """A torchvision ResNet-18 file. Its values are seeded noise, so that no download is needed."""
    torch.manual_seed(1)
    network = torchvision.models.resnet18()
    network(torch.randn(4, 3, 32, 32))
    path = tmp_path_factory.mktemp("weights") / "resnet18.pth"
    torch.save(network.state_dict(), path)
    return path


@pytest.fixture(scope="session")
def bench(tmp_path_factory, imagenet_file):
    return Bench(tmp_path_factory.mktemp("bench"), imagenet_file)


@pytest.fixture
def tmp_path(tmp_path):
    """Emptied after each test: checkpoints are large."""
    yield tmp_path
    shutil.rmtree(tmp_path, ignore_errors=True)
