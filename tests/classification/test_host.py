import gzip
import json
import struct

import numpy as np
import pytest
import scipy.io
import timm
import torch
from mmengine.config import Config
from mmengine.registry import MODELS
from mmengine.runner import Runner
from torch.testing import assert_close

from gcisg_plugins.classification import GCISGClassifier
from gcisg_plugins.classification.datasets import FolderClsDataset, UnlabelledClsDataset
from gcisg_plugins.classification.metric import accuracy_scores
from gcisg_plugins.errors import DivergenceError
from gcisg_plugins.training.shipped import find_config, shipped_configs
from tests.bench import ROOT, gcisg, python, weights_of


@pytest.fixture
def digits(tmp_path):
    """Every digit is a bright corner at the top left."""
    svhn, mnist = np.zeros((32, 32, 3, 3), np.uint8), np.zeros((3, 28, 28), np.uint8)
    svhn[:16, :8], mnist[:, :14, :7] = 255, 255
    for name in ("svhn", "mnist"):
        (tmp_path / name).mkdir()
    scipy.io.savemat(tmp_path / "svhn/train_32x32.mat", {"X": svhn, "y": [[10], [1], [9]]})
    for split in ("train", "t10k"):
        for name, content in (
            ("images-idx3", struct.pack(">4i", 2051, 3, 28, 28) + mnist.tobytes()),
            ("labels-idx1", struct.pack(">2i", 2049, 3) + bytes([0, 1, 9])),
        ):
            (tmp_path / f"mnist/{split}-{name}-ubyte.gz").write_bytes(gzip.compress(content))
    return tmp_path


def test_digits_arrive_upright_in_one_size_and_are_never_mirrored(digits):
    source = FolderClsDataset(str(digits / "svhn"), 32, flip=True)
    target = UnlabelledClsDataset(str(digits / "mnist"), 32, flip=True)
    assert [source.metainfo["classes"][source[n]["labels"]] for n in range(3)] == ["0", "1", "9"]
    for _ in range(10):
        for image in (source[0]["inputs"], target[0]["inputs"]):
            assert (
                image.shape == (32, 32, 3) and image[12, 3].min() == 255 and not image[3, 12:].any()
            )


def test_the_svhn_recipe_runs_by_bare_name_for_its_epochs(digits):
    small = "train_dataloader.batch_size=4 train_cfg.epochs=4 model.backbone_options.widths=(16,8)"
    arguments = ["autodial_svhn", "--work-dir", "run", "--cfg-options", *small.split()]
    log = python(
        ROOT / "tools/train.py", *arguments, cwd=digits, CLASSIFICATION_DATASETS=str(digits)
    )
    assert "mean_class_accuracy" in log and "alpha/head.1" in log
    assert (digits / "run/iter_3.pth").is_file()


def test_the_adapted_digit_network_self_trains_and_exports(digits):
    data = ["--source", digits / "svhn", "--target", digits / "mnist", "--val", digits / "mnist"]
    run, small = digits / "deep", "train_dataloader.batch_size=4"
    assert "accuracy" in gcisg("train", "adapt_svhn", *data, "--out", run, "--steps", 3, small)
    assert "loss_self_training" in (run / "losses.jsonl").read_text()
    with pytest.raises(SystemExit, match=r"as \.onnx"):
        gcisg("export", run, "--out", digits / "deep.pth")
    gcisg("export", run, "--out", digits / "deep.onnx")


def test_mean_class_accuracy_differs_from_accuracy():
    scores = accuracy_scores([(0, 0)] * 9 + [(0, 1)], "ABC")
    assert (scores["accuracy"], scores["mean_class_accuracy"]) == (90, 50)
    assert scores["per_class"] == {"A": 100, "B": 0, "C": None}


@pytest.mark.parametrize(
    ("switch", "moved"), [("frozen_backbone", set()), ("frozen_norm", {"weight", "bias"})]
)
def test_the_frozen_variants_are_switches(bench, tmp_path, switch, moved):
    state = weights_of(bench.train("gcisg_cls_small", tmp_path / "run", f"model.{switch}=True"))
    changed = {
        key.rpartition(".")[2]
        for key, value in torch.load(bench.imagenet_file).items()
        if not torch.equal(state.get(f"backbone.model.{key}", value), value)
    }
    assert changed == moved


@pytest.mark.parametrize("name", ["mobilenetv3_small_050", "convnext_atto", "test_vit", "dla34"])
def test_any_timm_backbone_trains(tmp_path, name):
    reference = timm.create_model(name).eval()
    size = reference.pretrained_cfg["input_size"][1] if "vit" in name else 64
    torch.save(reference.state_dict(), tmp_path / "weights.pth")
    model = GCISGClassifier(
        name, 3, size, str(tmp_path / "weights.pth"), method={"queue_length": 8}
    )
    model.init_weights()
    images = torch.randn(2, 3, size, size)
    pooled = reference.forward_head(reference.forward_features(images), pre_logits=True)
    assert_close(model.eval().backbone(images)[0], pooled.flatten(1))
    sum(model.train().loss(images, torch.tensor([0, 2])).values()).backward()
    assert all(each.grad.isfinite().all() for each in model.parameters() if each.requires_grad)


def test_classes_are_matched_by_name_between_sets(bench, tmp_path):
    run, real = bench.run("gcisg_cls_small"), bench.scenes("cls", "real")
    last = sorted(real.iterdir())[-2:]
    for folder in last:
        (tmp_path / folder.name).symlink_to(folder)
    whole, part = (json.loads(gcisg("eval", run, "--data", d, "--json")) for d in (real, tmp_path))
    names = [folder.name for folder in last]
    assert part["per_class"] == {
        k: v if k in names else None for k, v in whole["per_class"].items()
    }


@pytest.mark.parametrize(
    "name", [n for n, p in shipped_configs().items() if "class" in p.parent.name]
)
def test_every_shipped_config_is_consistent(name):
    cfg = Config.fromfile(find_config(name))
    sizes = {cfg[f"{stage}_dataloader"].dataset.size for stage in ("train", "val", "test")}
    assert cfg.model.type in MODELS and sizes == {cfg.model.size}


def test_a_plain_runner_stops_when_a_loss_diverges(bench, tmp_path):
    cfg = Config.fromfile(find_config("gcisg_cls_small"))
    cfg.model.update(pretrained=str(bench.imagenet_file), num_classes=4)
    cfg.model.method.guidance_weight = 1e39
    cfg.train_dataloader.batch_size = 2
    cfg.train_dataloader.dataset.update(data_root=str(bench.scenes("cls", "real")), size=32)
    cfg.update(work_dir=str(tmp_path), val_cfg=None, val_dataloader=None, val_evaluator=None)
    with pytest.raises(DivergenceError, match="step 1: loss_guidance"):
        Runner.from_cfg(cfg).train()
