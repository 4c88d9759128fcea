"""The accuracy benchmarks, and the rows of their tables."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Benchmark:
    synthetic: str
    real: str
    metrics: tuple[str, ...]
    has_splits: bool = False
    """Whether the real set has a training split to adapt to. If not, it is cut in half."""
    classes: tuple[str, ...] = ()
    ignore: tuple[int, ...] = ()


@dataclass(frozen=True)
class Row:
    benchmark: str
    name: str
    config: str
    settings: str = ""
    steps: int | None = None
    adapts: bool = False
    uses_real_labels: bool = False


BENCHMARKS = {
    "street-det": Benchmark(
        "street-det/synthetic",
        "street-det/real",
        ("AP50", "AP", "APs", "APm", "APl"),
        classes=("car=vehicle",),
    ),
    "street-seg": Benchmark(
        "street-seg/synthetic", "street-seg/real", ("mIoU",), True, ignore=(11,)
    ),
    "office31": Benchmark("office31/amazon", "office31/webcam", ("accuracy",)),
    "digits": Benchmark("svhn", "mnist", ("accuracy",), True),
}


def _methods(benchmark: str, suffix: str) -> list[Row]:
    names = {"baseline": "baseline", "csg": "CSG", "gcisg": "GCISG", "autodial": "AutoDIAL"}
    return [
        Row(benchmark, names.get(m, m), f"{m}_{suffix}", adapts=m in ("autodial", "adapt"))
        for m in (*names, "strong", "adapt")
    ]


def _head_rates(rate: float, backbone: float, last_layer: float) -> str:
    keys = "optim_wrapper.paramwise_cfg.custom_keys"
    return (
        f"optim_wrapper.optimizer.lr={rate} {keys}.backbone.lr_mult={backbone} "
        f"{keys}.conv_seg.lr_mult={last_layer}"
    )


_DEFAULT_GCISG = "model.type=GCISGEncoderDecoder model.method.queue_length=4096"
_STOCK_TRAINING = (
    "model.backbone.frozen_stages=-1 model.backbone.norm_eval=False "
    "optim_wrapper.optimizer.type=SGD optim_wrapper.optimizer.momentum=0.9 "
    f"optim_wrapper.optimizer.weight_decay=0.0005 {_head_rates(0.01, backbone=1, last_layer=1)}"
)
_WHOLE_IMAGES = "model.test_cfg.mode=whole test_dataloader.dataset.pipeline.1.scale=(2016,504)"
_FASTER_BACKBONE = _head_rates(3e-3, backbone=0.1, last_layer=5)

ROWS = [
    *_methods("street-det", "det_small"),
    Row("street-det", "strong, nothing pasted", "strong_det_small", "INPUT.PASTED_OBJECTS=0"),
    *(
        Row("street-det", f"strong, window {side}", "strong_det_small", f"MODEL.TIMM.WINDOW={side}")
        for side in (0, 256)
    ),
    Row("street-det", "baseline, objects pasted", "baseline_det_small", "INPUT.PASTED_OBJECTS=6"),
    *_methods("street-seg", "seg_small"),
    *(
        Row("street-seg", name, "baseline_seg_small", settings)
        for name, settings in (
            ("baseline, faster backbone", _FASTER_BACKBONE),
            (
                "GCISG, faster backbone",
                f"{_FASTER_BACKBONE} {_DEFAULT_GCISG} model.clean_guide=True",
            ),
            ("baseline, SGD", _STOCK_TRAINING),
            ("GCISG, SGD", f"{_STOCK_TRAINING} {_DEFAULT_GCISG}"),
        )
    ),
    Row("street-seg", "strong, whole images", "strong_seg_small", _WHOLE_IMAGES),
    Row("street-seg", "adapt, whole images", "adapt_seg_small", _WHOLE_IMAGES, adapts=True),
    Row(
        "street-seg",
        "strong, shorter, power 0.5",
        "strong_seg_small",
        f"{_WHOLE_IMAGES} train_cfg.max_iters=800 model.decode_head.loss_decode.power=0.5",
    ),
    *(
        Row(
            "street-seg",
            f"adapt, {key}",
            "adapt_seg_small",
            f"{_WHOLE_IMAGES} {setting}",
            adapts=True,
        )
        for key, setting in (
            ("balance 0.15", "model.self_training.balance=0.15"),
            ("start 0.82", "model.self_training.start=0.82"),
        )
    ),
    Row("street-seg", "strong, ResNet-18", "strong_seg_r18"),
    Row(
        "street-seg",
        "strong, ResNet-18, lower rates",
        "strong_seg_r18",
        _head_rates(1e-3, backbone=0.1, last_layer=1),
    ),
    Row(
        "street-seg",
        "strong, higher rates",
        "strong_seg_small",
        f"{_WHOLE_IMAGES} {_head_rates(3e-3, backbone=0.0067, last_layer=5)}",
    ),
    Row("street-seg", "strong, ResNet-18, GCISG", "strong_seg_r18", _DEFAULT_GCISG),
    *(
        Row(
            "street-seg",
            f"adapt, ResNet-18, {labels} labels",
            "strong_seg_r18",
            "model.self_training.weight=1.0 model.self_training.start=0.5 "
            f"model.self_training.threshold=0 model.self_training.balance={balance} "
            f"model.self_training.soft={labels == 'soft'}",
            adapts=True,
        )
        for labels, balance in (("soft", 0.1), ("hard", 0.2))
    ),
    Row("street-seg", "real labels", "baseline_seg_small", uses_real_labels=True),
    Row(
        "street-seg",
        "AutoDIAL, entropy 0.1",
        "autodial_seg_small",
        "model.entropy_weight=0.1",
        adapts=True,
    ),
    *_methods("office31", "cls_small"),
    Row("office31", "frozen BatchNorm", "baseline_cls_small", "model.frozen_norm=True"),
    Row(
        "office31",
        "frozen BatchNorm, guidance",
        "gcisg_cls_small",
        "model.frozen_norm=True model.clean_guide=True model.method.guidance_weight=1 "
        "model.method.invariance_weight=0",
    ),
    Row(
        "office31",
        "GCISG and AutoDIAL",
        "gcisg_cls_small",
        "model.norm_cfg.type=DA model.entropy_weight=0.1",
        adapts=True,
    ),
    Row(
        "office31",
        "adapt, balance 0",
        "adapt_cls_small",
        "model.self_training.balance=0",
        adapts=True,
    ),
    Row("digits", "source only", "baseline_svhn"),
    Row("digits", "AutoDIAL", "autodial_svhn", adapts=True),
    Row("digits", "adapt", "adapt_svhn", adapts=True),
    Row(
        "digits", "adapt, rate 0.006", "adapt_svhn", "optim_wrapper.optimizer.lr=0.006", adapts=True
    ),
]


def ablations(benchmark: str, steps: int) -> list[Row]:
    """The GCISG supplement's, round its own setting: both weights 1, RandAugment M = 6, SAP."""

    def row(name: str, settings: str = "", method: str = "gcisg", magnitude: int = 6) -> Row:
        style = f"jitter=0 hue=0 geometric=True randaugment={magnitude}".split()
        views = [f"model.{view}_view.{each}" for view in ("first", "second") for each in style]
        if method == "gcisg":
            views += ["model.method.guidance_weight=1", "model.method.invariance_weight=1"]
            views += ["model.clean_guide=False", "model.method.average_projector=False"]
        return Row(benchmark, name, f"{method}_cls_small", " ".join([*views, settings]), steps)

    invariance_alone = "model.method.guidance_weight=0 model.method.invariance_weight=0.1"
    return [
        row("baseline", method="baseline"),
        row("CSG", method="csg"),
        row("CSG, BatchNorm frozen", "model.frozen_norm=True", method="csg"),
        row("GCISG"),
        row("GCISG, BatchNorm frozen", "model.frozen_norm=True"),
        row("guidance alone", "model.method.invariance_weight=0"),
        *(row(f"GCISG, M = {m}", magnitude=m) for m in (0, 3, 9, 12)),
        *(
            row(f"invariance alone, M = {m}", invariance_alone, magnitude=m)
            for m in range(0, 13, 3)
        ),
        *(
            row(f"GCISG, {p.upper()}", f"model.method.pooling={p}")
            for p in ("np", "gap", "cp", "sp")
        ),
    ]
