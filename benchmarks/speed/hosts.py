"""A GCISG step against the same model's plain step, inside each host, at the papers' widths."""

from collections.abc import Iterator
from functools import partial

import torch
from detectron2.modeling import build_model
from detectron2.structures import Boxes, Instances
from detectron2.utils.events import EventStorage
from mmengine.config import Config
from mmengine.logging import MMLogger
from mmengine.optim import build_optim_wrapper
from mmengine.registry import init_default_scope
from mmengine.structures import PixelData
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from timing import Case, Step

from gcisg_plugins.detection import Trainer, load_config
from gcisg_plugins.detection.checkpoints import StrictCheckpointer
from gcisg_plugins.training.shipped import find_config

_WEIGHTS = "hf://timm/resnet50.tv_in1k"


def detection_step(device: torch.device, name: str) -> Step:
    settings = ["MODEL.RESNETS.DEPTH", "50", "MODEL.WEIGHTS", _WEIGHTS, "MODEL.DEVICE", str(device)]
    cfg = load_config(name, [*settings, "SOLVER.BASE_LR", "1e-6"])
    model = build_model(cfg)
    StrictCheckpointer(cfg, model).load(_WEIGHTS)
    optimiser = Trainer.build_optimizer(cfg, model)
    count, size = (4, (736, 1344)) if device.type == "cuda" else (2, (384, 704))
    boxes = Boxes(torch.tensor([[40.0, 60, 200, 180], [300, 100, 420, 160]]))
    truth = Instances(size, gt_boxes=boxes, gt_classes=torch.zeros(2, dtype=torch.long))
    batch = [{"image": torch.randint(256, (3, *size)).byte(), "instances": truth}] * count

    def step() -> None:
        with EventStorage():
            loss = sum(model(batch).values())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    return step


def segmentation_step(device: torch.device, name: str) -> Step:
    MMLogger.get_current_instance().setLevel("ERROR")
    init_default_scope("mmseg")
    cfg = Config.fromfile(find_config(name))
    count, side = (6, 512) if device.type == "cuda" else (2, 384)
    cfg.model.data_preprocessor.size = (side, side)
    cfg.model.backbone.norm_cfg = cfg.model.decode_head.norm_cfg = {"type": "BN"}
    model = MODELS.build(cfg.model).to(device)
    model.init_weights()
    cfg.optim_wrapper.constructor = "GroupedOptimWrapperConstructor"
    optimiser = build_optim_wrapper(model, cfg.optim_wrapper)
    mask = PixelData(data=torch.randint(19, (1, side, side)))
    batch = {
        "inputs": [torch.randint(256, (3, side, side)).byte()] * count,
        "data_samples": [SegDataSample(gt_sem_seg=mask) for _ in range(count)],
    }
    return partial(model.train_step, batch, optimiser)


def cases(device: torch.device) -> Iterator[Case]:
    for host, build, benchmark in (
        ("Detectron2", detection_step, "sim10k"),
        ("MMSegmentation", segmentation_step, "gta5"),
    ):
        plain, gcisg = (partial(build, device, f"{m}_{benchmark}") for m in ("baseline", "gcisg"))
        yield f"GCISG against a plain step in {host}", plain, gcisg
