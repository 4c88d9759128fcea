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
    backbone="resnet18",
    bfloat16=True,
    channels_last=True,
    first_view=dict(hue=0.1, jitter=0.4),
    method=dict(queue_length=4096),
    num_classes=4,
    pretrained="hf://timm/resnet18.tv_in1k",
    size=32,
    type="GCISGClassifier",
)
optim_wrapper = dict(
    optimizer=dict(lr=0.01, momentum=0.9, type="SGD", weight_decay=0.0005),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1))),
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
        size=32,
        split="val",
        type="FolderClsDataset",
    ),
    sampler=dict(shuffle=False, type="DefaultSampler"),
)
test_evaluator = dict(type="ClassAccuracy")
train_cfg = dict(max_iters=3, target=None, type="TargetStreamLoop", val_interval=1000000000)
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
        size=32,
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
        size=32,
        split="val",
        type="FolderClsDataset",
    ),
    sampler=dict(shuffle=False, type="DefaultSampler"),
)
val_evaluator = dict(type="ClassAccuracy")
work_dir = "/data/gcisg_cls_small"
