"""Our models inside Detectron2's own machinery."""

import json
import pickle
import shutil

import numpy as np
import pytest
import torch
import torchvision
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.data import DatasetCatalog
from detectron2.engine import defaults
from detectron2.modeling import GeneralizedRCNN, build_model
from detectron2.structures import Boxes, Instances
from detectron2.utils import comm
from detectron2.utils.events import EventStorage
from PIL import Image
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close

from gcisg_plugins.detection import HOOK_REGISTRY, Trainer, load_config
from gcisg_plugins.detection.checkpoints import StrictCheckpointer, pretrained_part
from gcisg_plugins.detection.datasets import register
from gcisg_plugins.detection.evaluation import FreshCOCOEvaluator, flat_scores
from gcisg_plugins.detection.inference import load_student, stock_config
from gcisg_plugins.detection.loading import training_batches
from gcisg_plugins.detection.target import pseudo_boxes
from gcisg_plugins.detection.timm_backbone import TimmStages
from gcisg_plugins.errors import ConfigError, WeightsError
from gcisg_plugins.training.runs import Run
from gcisg_plugins.training.shipped import shipped_configs
from gcisg_plugins.training.weights import read_checkpoint, tensors_in
from tests.bench import ROOT, SMALL, python
from tests.processes import in_two_processes

C4 = """MODEL.BACKBONE.NAME=build_resnet_backbone MODEL.RESNETS.OUT_FEATURES=['res4']
MODEL.RESNETS.DEPTH=50 MODEL.RESNETS.RES2_OUT_CHANNELS=256 MODEL.RPN.IN_FEATURES=['res4']
MODEL.ROI_HEADS.IN_FEATURES=['res4'] MODEL.ROI_HEADS.NAME=Res5ROIHeads
MODEL.ANCHOR_GENERATOR.SIZES=[[32]]"""


def config(bench, out, name="gcisg_det_small", extra=""):
    words = f"MODEL.WEIGHTS={bench.imagenet_file} OUTPUT_DIR={out} SOLVER.MAX_ITER=3 SEED=0"
    words += f" MODEL.DEVICE=cpu DATASETS.TRAIN=('{bench.scenes('det', 'synthetic')}',)"
    words += f" {SMALL['det']} {extra}"
    return load_config(name, [part for word in words.split() for part in word.split("=", 1)])


def trained(cfg):
    trainer = Trainer(cfg)
    trainer.resume_or_load(resume=False)
    trainer.train()
    return trainer


def with_target(bench):
    return f"DATASETS.TARGET=('{bench.scenes('det', 'real')}',) MODEL.AUTODIAL.ENTROPY_WEIGHT=0.1"


def test_a_transformer_sees_a_large_image_window_by_window():
    def backbone(window):
        torch.manual_seed(0)
        return TimmStages("test_vit", (1, 3), window).eval()

    images, whole, windowed = torch.randn(1, 3, 96, 160), backbone(0), backbone(96)
    crop = images[..., :96]
    assert_close(windowed(crop), whole(crop))
    for found, alone, at_once in zip(windowed(images), whole(crop), whole(images), strict=True):
        assert found.shape == at_once.shape
        assert_close(found[..., :4], alone[..., :4])  # the second window starts at token 4
    with pytest.raises(ConfigError, match="multiple of 32"):
        backbone(100)


def test_torchvision_weights_give_torchvisions_features(bench, tmp_path):
    reference, images = torchvision.models.resnet50().eval(), torch.randn(1, 3, 64, 64)
    torch.save(reference.state_dict(), tmp_path / "r50.pth")
    cfg = load_config("baseline_sim10k", ["MODEL.RESNETS.DEPTH", "50", "MODEL.DEVICE", "cpu"])
    model = build_model(cfg).eval()
    StrictCheckpointer(cfg, model).load(str(tmp_path / "r50.pth"))
    expected = torch.nn.Sequential(*list(reference.children())[:-2])(images)
    assert_close(model.backbone.bottom_up(images)["res5"], expected, rtol=1e-3, atol=1e-3)
    cfg.MODEL.RESNETS.STRIDE_IN_1X1, cfg.INPUT.FORMAT = True, "BGR"
    with pytest.raises(WeightsError, match=r"INPUT\.FORMAT RGB.*STRIDE_IN_1X1 False"):
        StrictCheckpointer(cfg, model).load(str(tmp_path / "r50.pth"))


def test_weights_load_by_hub_name_and_a_deeper_file_is_refused(bench, tmp_path):
    cfg = config(bench, tmp_path)
    model, name = build_model(cfg), "hf://timm/resnet18.tv_in1k"
    StrictCheckpointer(cfg, model).load(name)
    expected = read_checkpoint(name)["layer4.0.downsample.1.running_var"]
    assert torch.equal(model.backbone.bottom_up.res5[0].shortcut.norm.running_var, expected)
    torch.save(torchvision.models.resnet34().state_dict(), tmp_path / "r34.pth")
    with pytest.raises(WeightsError, match="DEPTH"):
        StrictCheckpointer(cfg, model).load(str(tmp_path / "r34.pth"))
    with pytest.raises(WeightsError, match="whole detector"):
        load_student(cfg, name)


def test_the_stock_checkpointer_loads_a_pkl_and_a_stock_model_predicts_the_same(bench, tmp_path):
    trainer = trained(config(bench, tmp_path))
    ours, stock = trainer.model.eval(), build_model(stock_config(trainer.cfg)).eval()
    DetectionCheckpointer(stock).load(str(tmp_path / "model_final.pth"))
    batch = [{"image": torch.randint(256, (3, 64, 96))}]
    with torch.no_grad():
        scores = [model(batch)[0]["instances"].scores for model in (ours, stock)]
    assert type(stock) is GeneralizedRCNN and len(scores[0])
    assert_close(*scores, rtol=1e-4, atol=1e-4)

    guide = {key: value.numpy() for key, value in ours.recipe.method.guide.state_dict().items()}
    content = {"model": guide, "__author__": "torchvision", "matching_heuristics": True}
    (tmp_path / "r18.pkl").write_bytes(pickle.dumps(content))
    for checkpointer in (DetectionCheckpointer(ours), StrictCheckpointer(trainer.cfg, ours)):
        pretrained_part(ours).stem.conv1.weight.data.zero_()
        checkpointer.load(str(tmp_path / "r18.pkl"))
        assert_close(pretrained_part(ours).state_dict(), ours.recipe.method.guide.state_dict())
    assert "cka/stage3" in json.loads((tmp_path / "metrics.json").read_text().splitlines()[-1])
    assert "MonitorHook" in HOOK_REGISTRY


def test_a_trained_start_keeps_the_imagenet_guide_and_seeds_the_teacher(bench, tmp_path):
    start = Run.open(bench.run("autodial_det_small")).checkpoint
    extra = f"MODEL.WEIGHTS={start} SOLVER.MAX_ITER=1"
    method = trained(config(bench, tmp_path, extra=extra)).model.recipe.method
    imagenet = read_checkpoint("hf://timm/resnet18.tv_in1k")["conv1.weight"]
    student = tensors_in(read_checkpoint(start))["backbone.bottom_up.stem.conv1.weight"]
    assert torch.equal(method.guide.stem.conv1.weight, imagenet)
    assert torch.equal(method.teacher.stem.conv1.weight, student)


def test_c4_trains_by_config_alone(bench, tmp_path):
    torch.save(torchvision.models.resnet50().state_dict(), tmp_path / "r50.pth")
    extra = f"{C4} MODEL.WEIGHTS={tmp_path}/r50.pth SOLVER.MAX_ITER=1 MODEL.RESNETS.NORM=DA"
    trainer = trained(config(bench, tmp_path, extra=f"{extra} {with_target(bench)}"))
    assert {"loss_guidance", "loss_invariance", "loss_entropy"} < set(trainer.storage.latest())


def test_mask_rcnn_trains_and_scores_by_config_alone(bench, tmp_path):
    folder = bench.scenes("det", "real")
    extra = f"MODEL.MASK_ON=True DATASETS.TRAIN=('{folder}',) DATASETS.TEST=('{folder}',)"
    trainer = trained(config(bench, tmp_path, "csg_det_small", extra))
    assert {"loss_mask", "loss_contrastive", "segm/AP50"} < set(trainer.storage.latest())


@pytest.mark.parametrize("scale", [0, 1, 1e4])
def test_a_batch_without_boxes_gives_finite_losses(bench, tmp_path, scale):
    cfg = config(bench, tmp_path, extra="MODEL.RESNETS.NORM=DA")
    nothing = Instances(
        (64, 48), gt_boxes=Boxes(torch.zeros(0, 4)), gt_classes=torch.zeros(0).long()
    )
    model = build_model(cfg)
    with EventStorage():
        losses = model([{"image": scale * torch.rand(3, 64, 48), "instances": nothing}] * 2)
    sum(losses.values()).backward()
    assert all(each.isfinite().all() for each in (*losses.values(), *model.state_dict().values()))


@pytest.mark.parametrize("most", [0, 30])
def test_self_training_pastes_the_teachers_objects_if_asked(bench, tmp_path, most):
    extra = "MODEL.SELF_TRAINING.WEIGHT=1 MODEL.SELF_TRAINING.START=0"
    extra += f" MODEL.SELF_TRAINING.THRESHOLD=0 INPUT.PASTED_OBJECTS={most}"
    model = build_model(config(bench, tmp_path, "baseline_det_small", extra))
    np.random.seed(0)
    boxes, counts = Boxes(torch.tensor([[20.0, 20, 40, 40]])), []
    truth = Instances((96, 96), gt_boxes=boxes, gt_classes=torch.zeros(1).long())
    model.roi_heads.register_forward_pre_hook(
        lambda heads, inputs: counts.append(len(inputs[3][0])) if heads.training else None
    )
    image = torch.randint(256, (3, 96, 96), dtype=torch.uint8)
    with EventStorage():
        model([{"image": image, "instances": truth}, {"image": image}])
    (found,) = pseudo_boxes(model.recipe.self_training.frozen["teacher"], [{"image": image}], 0)
    assert (counts[-1] > len(found)) == bool(most)


def test_every_target_image_is_used_and_none_carries_labels(bench, tmp_path):
    cfg = config(bench, tmp_path, extra=with_target(bench))
    cfg.DATASETS.TRAIN = (register(cfg, cfg.DATASETS.TRAIN[0], "train"),)
    batches = [batch for batch, _ in zip(training_batches(cfg), range(4), strict=False)]
    assert all(["instances" in each for each in b] == [True, True, False, False] for b in batches)
    assert len({each["file_name"] for batch in batches for each in batch[2:]}) == 8


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("MODEL.BACKBONE.FREEZE_AT=2", "FREEZE_AT to 0"),
        ("MODEL.ROI_BOX_HEAD.NORM=DA", "ROI_BOX_HEAD.NORM"),
        ("MODEL.RESNETS.NORM=BN", "NORM to DA"),
        ("MODEL.META_ARCHITECTURE=GeneralizedRCNN", "AutoDIALRCNN"),
        ("INPUT.FIRST_VIEW.GEOMETRIC=True", "geometric"),
    ],
)
def test_settings_that_would_fail_silently_are_named(bench, tmp_path, extra, message):
    with pytest.raises(ConfigError, match=message):
        Trainer(config(bench, tmp_path, "autodial_det_small", f"{with_target(bench)} {extra}"))


def test_alpha_is_never_decayed_and_never_replaced_silently(bench, tmp_path):
    extra = f"{with_target(bench)} SOLVER.WEIGHT_DECAY_NORM=0.1 MODEL.FPN.NORM=DA"
    trainer = Trainer(config(bench, tmp_path, "autodial_det_small", extra))
    groups = trainer.optimizer.param_groups
    alphas = [g["weight_decay"] for g in groups for each in g["params"] if each.ndim == 0]
    assert alphas == [0] * 26
    torch.nn.SyncBatchNorm.convert_sync_batchnorm(trainer.model)
    with pytest.raises(ConfigError, match="SYNCHRONISE"):
        trainer.train()


def score(cfg, folder, out, detections):
    name = register(cfg, str(folder), "val")
    evaluator = FreshCOCOEvaluator(name, str(out))
    evaluator.reset()
    for record in DatasetCatalog.get(name):
        boxes = Boxes(torch.tensor(detections).view(-1, 4))
        ones = torch.ones(len(boxes))
        found = Instances((64, 96), pred_boxes=boxes, scores=ones, pred_classes=0 * ones.long())
        evaluator.process([record], [{"instances": found}])
    return flat_scores(evaluator.evaluate())


def test_scores_follow_the_labels_as_they_are_now(bench, tmp_path):
    cfg, folder = config(bench, tmp_path), tmp_path / "set"
    folder.mkdir()
    shutil.copy(next(bench.scenes("det", "real").rglob("*.jpg")), folder / "a.jpg")
    boxes = [[0, 0, 20, 20], [30, 30, 20, 20], [60, 0, 30, 30]]
    detections = [[0.0, 0, 20, 20], [62, 2, 80, 20], [30, 30, 50, 50]]  # the second is on a crowd

    def ap50(found):
        annotations = [
            {"id": n, "image_id": 0, "category_id": 7, "bbox": box, "iscrowd": int(n == 2)}
            for n, box in enumerate(boxes)
        ]
        coco = {"images": [{"id": 0, "file_name": "a.jpg"}], "annotations": annotations}
        coco["categories"] = [{"id": 7, "name": "car"}]
        (folder / "labels.json").write_text(json.dumps(coco))
        return score(cfg, folder, tmp_path / "out", found)["AP50"]

    assert ap50(detections) == pytest.approx(100)
    assert ap50([]) == 0
    boxes[1] = [70, 40, 20, 20]
    assert ap50(detections) == pytest.approx(50.5, abs=0.1)


def train_as_one_of_two(rank, bench, out):
    comm._LOCAL_PROCESS_GROUP = torch.distributed.new_group()
    # create_ddp_model passes a device id, which a CPU model rejects.
    defaults.create_ddp_model = DistributedDataParallel
    results = []
    for name, extra in [
        ("gcisg", f"MODEL.GCISG.GUIDANCE_WEIGHT=0 MODEL.RESNETS.NORM=DA {with_target(bench)}"),
        ("gcisg", "MODEL.GCISG.INVARIANCE_WEIGHT=0"),
        ("csg", f"DATASETS.TEST=('{bench.scenes('det', 'real')}',)"),
    ]:
        torch.manual_seed(rank)
        extra += " SOLVER.IMS_PER_BATCH=4 SOLVER.MAX_ITER=2"
        trainer = trained(config(bench, out, f"{name}_det_small", extra))
        results.append(trainer.model.module.recipe.method.state_dict())
    # The teacher's running statistics are each process's own copy, and are never used.
    return [{k: v for k, v in state.items() if ".running_" not in k} for state in results]


def test_two_processes_end_with_equal_teachers_and_queues(bench, tmp_path):
    bench.scenes("det", "real"), bench.scenes("det", "synthetic")
    first, second = in_two_processes(train_as_one_of_two, tmp_path, bench, tmp_path / "out")
    assert_close(first, second, rtol=0, atol=0)
    assert first[0]["frozen.queues.0.pointer"] > 2 * 2 * 4  # more than one process's keys
    assert "frozen.teacher.stem.conv1.weight" in first[0]


def test_train_net_runs_the_papers_config_on_unpacked_archives(bench, tmp_path):

    shutil.copytree(bench.scenes("det", "synthetic"), tmp_path / "data/sim10k/VOC2012")
    instances = np.zeros((64, 96), np.uint16)
    instances[10:40, 10:50] = 26000
    for name, pixels in (
        ("leftImg8bit/val/ulm/ulm_000000_000019_leftImg8bit", np.zeros((64, 96, 3), np.uint8)),
        ("gtFine/val/ulm/ulm_000000_000019_gtFine_instanceIds", instances),
    ):
        path = tmp_path / f"data/cityscapes/{name}.png"
        path.parent.mkdir(parents=True)
        Image.fromarray(pixels).save(path)

    def train_net(*words):
        small = f"""MODEL.WEIGHTS {bench.imagenet_file} MODEL.RESNETS.DEPTH 18
        SOLVER.AMP.ENABLED True
        MODEL.RESNETS.RES2_OUT_CHANNELS 64 INPUT.MIN_SIZE_TRAIN (64,) INPUT.MIN_SIZE_TEST 64
        MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE 8 DATALOADER.NUM_WORKERS 1 SOLVER.MAX_ITER 2"""
        flags = [word for word in words if word.startswith("--")]
        script = [ROOT / "tools/train_net.py", "--config", "gcisg_sim10k.yaml", "--num-gpus", 1]
        rest = [*flags, *small.split(), *words[len(flags) :]]
        return python(*script, *rest, cwd=tmp_path, DETECTRON2_DATASETS=str(tmp_path / "data"))

    header = "AP,AP50,AP75,APs,APm,APl"
    assert header in train_net()
    assert "Starting training from iteration 2" in train_net("--resume", "SOLVER.MAX_ITER", "3")
    final = "output/gcisg_sim10k/model_final.pth"
    assert header in train_net("--eval-only", "MODEL.WEIGHTS", final)
    assert torch.load(tmp_path / final)["iteration"] == 2


@pytest.mark.parametrize(
    "name", [n for n, path in shipped_configs().items() if path.suffix == ".yaml"]
)
def test_every_shipped_config_builds(name):
    cfg = load_config(name, ["MODEL.DEVICE", "cpu"])
    method = build_model(cfg).recipe.method
    assert method is None or "guide" not in method.frozen
    assert method is not None or name.split("_")[0] not in ("gcisg", "csg")
