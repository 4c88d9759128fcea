custom_hooks = []
custom_imports = dict(
    imports=[
        "gcisg_plugins.classification",
    ]
)
default_hooks = dict(
    checkpoint=dict(interval=250, type="WholeCheckpointHook"),
    logger=dict(interval=50, log_metric_by_epoch=False, type="LoggerHook"),
    monitor=dict(interval=200, type="MonitorHook"),
    schedule=dict(type="RateScheduleHook", warmup=0.05),
)
default_scope = "mmengine"
env_cfg = dict(cudnn_benchmark=True, dist_cfg=dict(backend="nccl"))
load_from = None
log_processor = dict(by_epoch=False)
model = dict(
    backbone="vit_small_patch14_dinov2",
    backbone_options=dict(dynamic_img_size=True),
    bfloat16=True,
    channels_last=True,
    first_view=dict(hue=0.1, jitter=0.4),
    label_smoothing=0.1,
    num_classes=4,
    pretrained="hf://timm/vit_small_patch14_dinov2.lvd142m",
    self_training=dict(balance=1.0, threshold=0.6, weight=1.0),
    size=28,
    type="StyledClassifier",
)
optim_wrapper = dict(
    optimizer=dict(lr=0.001, type="AdamW", weight_decay=0.01),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.002))),
)
randomness = dict(seed=0)
resume = False
test_cfg = dict(type="TestLoop")
test_dataloader = dict(
    batch_size=64,
    dataset=dict(
        classes=[
            [
                "building",
            ],
            [
                "car",
            ],
            [
                "person",
            ],
            [
                "tree",
            ],
        ],
        data_root="/data/cls-synthetic",
        size=28,
        split="val",
        type="FolderClsDataset",
    ),
    sampler=dict(shuffle=False, type="DefaultSampler"),
)
test_evaluator = dict(type="ClassAccuracy")
train_cfg = dict(
    max_iters=3, target="/data/cls-real", type="TargetStreamLoop", val_interval=1000000000
)
train_dataloader = dict(
    batch_size=4,
    dataset=dict(
        classes=[
            [
                "building",
            ],
            [
                "car",
            ],
            [
                "person",
            ],
            [
                "tree",
            ],
        ],
        crop_area=0.5,
        data_root="/data/cls-synthetic",
        flip=True,
        size=28,
        type="FolderClsDataset",
    ),
    sampler=dict(shuffle=True, type="InfiniteSampler"),
)
val_cfg = dict(type="ValLoop")
val_dataloader = dict(
    batch_size=64,
    dataset=dict(
        classes=[
            [
                "building",
            ],
            [
                "car",
            ],
            [
                "person",
            ],
            [
                "tree",
            ],
        ],
        data_root="/data/cls-synthetic",
        size=28,
        split="val",
        type="FolderClsDataset",
    ),
    sampler=dict(shuffle=False, type="DefaultSampler"),
)
val_evaluator = dict(type="ClassAccuracy")
work_dir = "/data/adapt_cls_small"
