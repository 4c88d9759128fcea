"""Our segmentors inside MMSegmentation's own machinery, on its own configs."""

from pathlib import Path

import mmseg
import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import init_default_scope
from mmengine.runner import Runner, load_checkpoint
from mmengine.structures import PixelData
from mmseg.models import EncoderDecoder
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from PIL import Image
from torch.testing import assert_close

from gcisg_plugins.data import CITYSCAPES_CLASSES, SYNTHIA_16, read_segmentation
from gcisg_plugins.errors import ConfigError, WeightsError
from gcisg_plugins.segmentation import BalancedCrossEntropyLoss, ZoomedCrop
from gcisg_plugins.segmentation.metric import class_areas, iou_scores
from gcisg_plugins.training.shipped import find_config, shipped_configs
from gcisg_plugins.training.weights import read_checkpoint
from tests.bench import ROOT, gcisg, python
from tests.processes import in_two_processes

MIM = Path(mmseg.__path__[0]) / ".mim"
STOCK = {
    "deeplabv3": "deeplabv3/deeplabv3_r18-d8_4xb2-80k_cityscapes-512x1024.py",
    "deeplabv3+": "deeplabv3plus/deeplabv3plus_r18-d8_4xb2-80k_cityscapes-512x1024.py",
    "pspnet": "pspnet/pspnet_r18-d8_4xb2-80k_cityscapes-512x1024.py",
    "segformer": "segformer/segformer_mit-b0_8xb1-160k_cityscapes-1024x1024.py",
    "ocrnet": "ocrnet/ocrnet_hr18s_4xb2-40k_cityscapes-512x1024.py",
}


@pytest.fixture(autouse=True)
def scope():
    init_default_scope("mmseg")


def stock_model(name, folder, **changes):
    """A stock config's model, with a backbone file of its own making."""
    model = Config.fromfile(MIM / "configs" / STOCK[name]).model
    model.backbone.pop("init_cfg", None)
    model.data_preprocessor.size = (64, 64)
    torch.save(MODELS.build(model.backbone).state_dict(), folder / "backbone.pth")
    model.update(pretrained=str(folder / "backbone.pth"), **changes)
    return model


def ready(settings):
    model = revert_sync_batchnorm(MODELS.build(settings))
    model.init_weights()
    return model.train()


def losses_of(model, rows=2, target_rows=0, label=1, scale=1):
    mask = PixelData(data=torch.full((1, 64, 40), label))
    samples = [SegDataSample(gt_sem_seg=mask.clone()) for _ in range(rows)]
    samples += [SegDataSample() for _ in range(target_rows)]
    images = [scale * torch.randint(256, (3, 64, 40)) for _ in samples]
    return model(
        **model.data_preprocessor({"inputs": images, "data_samples": samples}, True), mode="loss"
    )


@pytest.mark.parametrize("name", ["deeplabv3", "deeplabv3+", "pspnet", "segformer"])
@pytest.mark.parametrize("kind", ["GCISG", "CSG"])
def test_stock_models_train_every_parameter_and_keep_their_guide(tmp_path, name, kind):
    settings = stock_model(name, tmp_path, type=f"{kind}EncoderDecoder", method={"grid": 8})
    settings.backbone.with_cp = True
    model = ready(settings)
    assert not model.recipe.method.frozen.state_dict()  # nothing is built for inference
    loss, logged = model.parse_losses(losses_of(model))
    loss.backward()
    assert {"loss_guidance", "loss_contrastive"} & set(logged)
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.requires_grad)
    assert_close(model.recipe.method.guide.state_dict(), torch.load(tmp_path / "backbone.pth"))
    assert model.recipe.method.queues[0].pointer < 2 * 8 * 8  # the padding is left out
    assert not model.recipe.pixels.bgr


@pytest.mark.parametrize("scale", [0, 1000])
def test_an_all_ignored_mask_gives_finite_losses_in_mixed_precision(tmp_path, scale):
    settings = stock_model("deeplabv3", tmp_path, type="GCISGEncoderDecoder", bfloat16=True)
    settings.decode_head.loss_decode = {"type": "BalancedCrossEntropyLoss"}
    model = ready(settings)
    losses = losses_of(model, label=255, scale=scale)
    assert all(each.isfinite().all() for each in (*losses.values(), *model.state_dict().values()))


def test_what_cannot_work_is_refused_by_name(tmp_path):
    with pytest.raises(ConfigError, match="CascadeEncoderDecoder"):
        MODELS.build(
            {
                **Config.fromfile(MIM / "configs" / STOCK["ocrnet"]).model,
                "type": "GCISGEncoderDecoder",
            }
        )
    settings = stock_model("deeplabv3", tmp_path, type="GCISGEncoderDecoder")
    with pytest.raises(ConfigError, match="batch_size to 2"):
        losses_of(ready(settings), rows=1)
    with pytest.raises(WeightsError, match="No tensor"):
        model = ready(settings)
        model.load_state_dict({f"x.{k}": v for k, v in model.state_dict().items()}, strict=False)
    with pytest.raises(WeightsError, match=r"set model\.pretrained"):
        ready({**settings, "pretrained": None})
    with pytest.raises(WeightsError, match=r"ResNetV1c.*stem"):
        ready({**settings, "pretrained": "hf://timm/resnet18.tv_in1k"})


def test_da_layers_work_or_name_the_setting(tmp_path):
    settings = stock_model("deeplabv3", tmp_path, type="AutoDIALEncoderDecoder", entropy_weight=0.1)
    with pytest.raises(ConfigError, match="norm_cfg"):
        ready(settings)
    settings.backbone.update(norm_cfg={"type": "DA", "requires_grad": False}, with_cp=True)
    settings.decode_head.norm_cfg = {"type": "DA"}
    model = ready(settings)
    model.parse_losses(losses_of(model, 2, 3))[0].backward()
    assert model.backbone.layer1[0].bn1.alpha.grad != 0
    with pytest.raises(ConfigError, match="TargetStreamLoop"):
        losses_of(ready(settings))
    with pytest.raises(ConfigError, match="sync_bn"):
        losses_of(torch.nn.SyncBatchNorm.convert_sync_batchnorm(ready(settings)), 2, 2)
    settings.backbone.norm_eval = True
    with pytest.raises(ConfigError, match="norm_eval"):
        losses_of(ready(settings), 2, 2)


@pytest.mark.parametrize(("entropy", "rows"), [(0, [2, 2]), (0.1, [5, 2])])
def test_target_rows_reach_a_batch_norm_only_on_their_way_to_a_loss(tmp_path, entropy, rows):
    settings = stock_model(
        "deeplabv3", tmp_path, type="AutoDIALEncoderDecoder", entropy_weight=entropy
    )
    settings.backbone.norm_cfg = {"type": "DA"}
    model, seen = ready(settings), []
    for head in (model.decode_head, model.auxiliary_head):
        head.register_forward_hook(lambda _, __, logits: seen.append(len(logits)))
    losses_of(model, 2, 3)
    assert seen == rows
    assert model.backbone.layer4[1].bn2.has_seen_target


def test_mmsegs_own_scripts_run_the_three_line_config(bench, tmp_path):
    folder = bench.scenes("seg", "synthetic")
    cfg = Config.fromfile(MIM / "configs" / STOCK["deeplabv3"])
    cfg.model = stock_model("deeplabv3", tmp_path)
    classes = read_segmentation(folder, None).classes
    cfg.model.decode_head.num_classes = cfg.model.auxiliary_head.num_classes = len(classes)
    steps = [{"type": name} for name in ("LoadImageFromFile", "LoadAnnotations", "PackSegInputs")]
    for loader in (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader):
        loader.update(num_workers=0, persistent_workers=False)
        loader.dataset = {
            "type": "BaseSegDataset",
            "data_root": str(folder),
            "data_prefix": {"img_path": "images", "seg_map_path": "masks"},
            "img_suffix": next(folder.glob("images/*")).suffix,
            "metainfo": {"classes": classes},
            "pipeline": steps,
        }
    cfg.train_cfg.max_iters = 2
    cfg.dump(tmp_path / "my_deeplabv3.py")
    (tmp_path / "mine.py").write_text(
        '_base_ = ["my_deeplabv3.py"]\n'
        'custom_imports = dict(imports=["gcisg_plugins.segmentation"])\n'
        'model = dict(type="GCISGEncoderDecoder")\n'
    )
    log = python(
        MIM / "tools/train.py",
        "mine.py",
        "--work-dir",
        ".",
        "--cfg-options",
        "default_hooks.logger.interval=1",
        "default_hooks.cka.type=MonitorHook",
        cwd=tmp_path,
    )
    assert "loss_invariance" in log and "cka/stage4" in log
    assert "mIoU" in python(MIM / "tools/test.py", "mine.py", "iter_2.pth", cwd=tmp_path)

    models = [
        MODELS.build(Config.fromfile(tmp_path / n).model) for n in ("mine.py", "my_deeplabv3.py")
    ]
    for model in models:
        load_checkpoint(model.eval(), str(tmp_path / "iter_2.pth"))
    images = torch.randn(1, 3, 64, 64)
    assert type(models[1]) is EncoderDecoder
    assert torch.equal(models[0](images), models[1](images))
    assert "optimizer" in read_checkpoint(
        tmp_path / "iter_2.pth"
    )  # the host's pickles are data too


def test_the_papers_config_scores_several_unpacked_sets_by_name(bench, tmp_path):
    for image, mask, value in [
        ("gta5/images/00001.png", "gta5/labels/00001.png", 7),
        ("gta5/images/00002.png", "gta5/labels/00002.png", 26),
        (
            "cityscapes/leftImg8bit/val/u/u_000000_000019_leftImg8bit.png",
            "cityscapes/gtFine/val/u/u_000000_000019_gtFine_labelIds.png",
            7,
        ),
        ("bdd100k/images/10k/val/a.jpg", "bdd100k/labels/sem_seg/masks/val/a.png", 13),
    ]:
        for name, picture in (
            (image, Image.new("RGB", (96, 64))),
            (mask, Image.new("L", (96, 64), value)),
        ):
            (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
            picture.save(tmp_path / "data" / name)
    before = sorted((tmp_path / "data").rglob("*"))
    small = f"""--work-dir run --cfg-options model.pretrained={bench.imagenet_file}
    model.backbone.depth=18
    model.decode_head.in_channels=512 model.data_preprocessor.size=(64,64) train_cfg.max_iters=2
    train_dataloader.batch_size=2 train_dataloader.num_workers=1
    train_dataloader.dataset.pipeline.2.size=64 train_dataloader.dataset.pipeline.2.short_edge=64
    val_dataloader.dataset.pipeline.1.scale=(96,64) test_dataloader.dataset.pipeline.1.scale=(96,64)
    test_dataloader.dataset.data_root.bdd=data/bdd100k""".split()
    assert "cityscapes/mIoU" in python(ROOT / "tools/train.py", "gcisg_gta5", *small, cwd=tmp_path)
    log = python(ROOT / "tools/test.py", "gcisg_gta5", "run/iter_2.pth", *small, cwd=tmp_path)
    assert "cityscapes/IoU.road" in log and "bdd/IoU.car" in log
    assert sorted((tmp_path / "data").rglob("*")) == before


def train_as_one_of_two(rank, bench, out):
    results, folder = [], str(bench.scenes("seg", "synthetic"))
    for name, changes in [
        (
            "gcisg",
            {
                "model.method.guidance_weight": 0,
                "train_cfg.target": folder,
                "model.backbone.norm_cfg": {"type": "DA", "synchronise": True},
                "model.backbone.frozen_stages": -1,
                "model.backbone.norm_eval": False,
            },
        ),
        ("gcisg", {"model.method.invariance_weight": 0}),
        ("csg", {}),
    ]:
        cfg = Config.fromfile(find_config(f"{name}_seg_small"))
        wrapper = {
            "type": "MMDistributedDataParallel",
            "device_ids": None,
            "broadcast_buffers": False,
        }
        cfg.merge_from_dict(
            {
                "model.pretrained": str(bench.imagenet_file),
                "model.data_preprocessor.size": (64, 64),
                "train_dataloader.dataset.data_root": folder,
                "train_dataloader.dataset.pipeline.2.size": 64,
                "train_dataloader.batch_size": 2,
                "train_cfg.max_iters": 2,
                "model_wrapper_cfg": wrapper,
                **changes,
            }
        )
        cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
        cfg.launcher, cfg.work_dir = "pytorch", str(out)
        model = Runner.from_cfg(cfg).train().module
        state = model.recipe.method.state_dict()
        results.append({key: value for key, value in state.items() if ".running_" not in key})
        results.append(model.backbone.state_dict() if "train_cfg.target" in changes else {})
    return results


def test_two_processes_end_with_equal_teachers_queues_and_statistics(bench, tmp_path):
    bench.scenes("seg", "synthetic")
    first, second = in_two_processes(train_as_one_of_two, tmp_path, bench, tmp_path / "out")
    assert_close(first, second, rtol=0, atol=0)
    assert first[0]["frozen.queues.0.pointer"] > 2 * 2 * 4  # more than one process's keys
    assert "frozen.teacher.conv1.weight" in first[0] and "bn1.alpha" in first[1]


def test_synthia_scores_leave_out_the_classes_it_lacks():
    areas = np.array(
        [[60, 80, 80] if name in SYNTHIA_16 else [0, 0, 9] for name in CITYSCAPES_CLASSES]
    )
    scores = iou_scores(areas.T, CITYSCAPES_CLASSES, synthia=True)
    assert list(scores.items())[:3] == [("mIoU16", 60), ("mIoU13", 60), ("mIoU", 60)]
    assert iou_scores(areas.T, CITYSCAPES_CLASSES)["mIoU"] == pytest.approx(50.5, abs=0.1)


def test_iou_equals_the_hosts():
    from mmseg.evaluation import IoUMetric

    predicted, truth = torch.randint(4, (2, 30, 30))
    truth[:5] = 255
    both, union, *_ = IoUMetric.intersect_and_union(predicted, truth, 5, 255)
    scores = iou_scores(class_areas(predicted.numpy(), truth.numpy(), 5), "abcde")
    assert scores["mIoU"] == pytest.approx(100 * (both / union).nanmean().item())


def test_the_balanced_loss_weighs_small_classes_up():
    logits, labels = torch.randn(2, 3, 10, 10), (torch.rand(2, 10, 10) < 0.1).long()
    plain = torch.nn.functional.cross_entropy(logits, labels, reduction="none")
    assert_close(BalancedCrossEntropyLoss(power=0)(logits, labels), plain.mean())
    by_class = (plain[labels == 0].mean() + plain[labels == 1].mean()) / 2
    assert_close(BalancedCrossEntropyLoss(power=1)(logits, labels), by_class, atol=0.01, rtol=0)


@pytest.mark.parametrize("seed", range(20))
def test_a_zoomed_crop_holds_its_class_and_keeps_image_and_mask_together(seed):
    np.random.seed(seed)
    mask = np.zeros(np.random.randint(20, 200, 2), np.uint8)
    top, left = np.random.randint(np.array(mask.shape) - 12)
    mask[top : top + 12, left : left + 12] = 1
    results = {"img": np.dstack([mask * 255] * 3), "gt_seg_map": mask, "wanted_class": 1}
    results = ZoomedCrop(48, 64)(results)
    assert results["gt_seg_map"].any() and max(results["img_shape"]) <= 48
    assert np.mean((results["img"][..., 0] > 127) == results["gt_seg_map"]) > 0.97


@pytest.mark.parametrize(
    "name", [n for n, p in shipped_configs().items() if "segm" in p.parent.name]
)
def test_every_shipped_config_names_its_parts(name):
    cfg = Config.fromfile(find_config(name))
    assert cfg.model.type in MODELS and cfg.train_dataloader.dataset.pipeline
    assert ("synthia" in name) == cfg.test_evaluator.get("synthia", False)


@pytest.mark.parametrize("name", ["pspnet", "segformer"])
def test_the_command_trains_and_exports_a_users_stock_config(bench, tmp_path, name):
    cfg = Config.fromfile(MIM / "configs" / STOCK[name])
    cfg.model = stock_model(name, tmp_path, test_cfg={"mode": "whole"})
    cfg.train_dataloader.update(batch_size=2, num_workers=0, persistent_workers=False)
    cfg.train_dataloader.dataset.pipeline[2].scale = (96, 64)
    cfg.train_dataloader.dataset.pipeline[3].crop_size = (64, 64)
    cfg.test_dataloader.dataset.pipeline[1].scale = (120, 80)
    cfg.dump(tmp_path / "mine.py")
    data = ["--source", bench.scenes("seg", "synthetic"), "--val", bench.scenes("seg", "real")]
    run = tmp_path / "run"
    assert "mIoU" in gcisg("train", tmp_path / "mine.py", *data, "--out", run, "--steps", 3)
    gcisg("export", run, "--out", tmp_path / "model.onnx", "--size", 96, 64)
    gcisg("export", run, "--out", tmp_path / "model.pth")
    assert "Styled" not in (tmp_path / "model.py").read_text()


def test_frozen_blocks_leave_the_later_ones_to_train():
    settings = {"type": "PretrainedTIMMBackbone", "model_name": "test_vit", "out_indices": (5,)}
    backbone = MODELS.build({**settings, "frozen_blocks": 4})
    trained = {
        name.split(".")[3]
        for name, p in backbone.named_parameters()
        if p.requires_grad and "blocks" in name
    }
    assert trained == {"4", "5"}
    assert not any(p.requires_grad for name, p in backbone.named_parameters() if "embed" in name)
    with pytest.raises(ConfigError, match="has 6"):
        MODELS.build({**settings, "frozen_blocks": 7})


def test_self_training_ignores_the_heads_class_weights(tmp_path):
    def loss(weights):
        torch.manual_seed(0)
        teaching = {"weight": 1.0, "start": 0, "threshold": 0}
        settings = stock_model(
            "pspnet", tmp_path, type="StyledEncoderDecoder", self_training=teaching
        )
        settings.decode_head.loss_decode = {"type": "BalancedCrossEntropyLoss", "power": weights}
        return losses_of(ready(settings), target_rows=2)["loss_self_training"]

    assert loss(0) == loss(1) > 0
