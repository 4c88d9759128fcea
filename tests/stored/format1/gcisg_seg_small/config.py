custom_hooks = []
custom_imports = dict(
    imports=[
        "gcisg_plugins.segmentation",
    ]
)
default_hooks = dict(
    checkpoint=dict(interval=250, type="WholeCheckpointHook"),
    logger=dict(interval=50, log_metric_by_epoch=False, type="LoggerHook"),
    monitor=dict(interval=200, type="MonitorHook"),
    schedule=dict(type="RateScheduleHook", warmup=0.05),
)
default_scope = "mmseg"
env_cfg = dict(cudnn_benchmark=True, dist_cfg=dict(backend="nccl"))
load_from = None
log_processor = dict(by_epoch=False)
model = dict(
    backbone=dict(
        contract_dilation=True,
        depth=18,
        dilations=(
            1,
            1,
            1,
            2,
        ),
        norm_cfg=dict(type="BN"),
        strides=(
            1,
            2,
            2,
            1,
        ),
        type="ResNet",
    ),
    bfloat16=True,
    channels_last=True,
    data_preprocessor=dict(
        bgr_to_rgb=True,
        mean=[
            123.675,
            116.28,
            103.53,
        ],
        size=(
            56,
            56,
        ),
        std=[
            58.395,
            57.12,
            57.375,
        ],
        type="SegDataPreProcessor",
    ),
    decode_head=dict(
        c1_channels=32,
        c1_in_channels=64,
        channels=96,
        dilations=(
            1,
            3,
            6,
        ),
        in_channels=512,
        in_index=3,
        loss_decode=dict(type="BalancedCrossEntropyLoss"),
        norm_cfg=dict(type="BN"),
        num_classes=6,
        type="DepthwiseSeparableASPPHead",
    ),
    first_view=dict(hue=0.1, jitter=0.4),
    method=dict(queue_length=4096),
    pretrained="hf://timm/resnet18.tv_in1k",
    test_cfg=dict(mode="whole"),
    type="GCISGEncoderDecoder",
)
optim_wrapper = dict(
    optimizer=dict(lr=0.001, type="AdamW", weight_decay=0.01),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1))),
)
randomness = dict(seed=0)
resume = False
test_cfg = dict(type="TestLoop")
test_dataloader = dict(
    batch_size=1,
    dataset=dict(
        classes=[
            [
                "sky",
            ],
            [
                "building",
            ],
            [
                "road",
            ],
            [
                "tree",
            ],
            [
                "car",
            ],
            [
                "person",
            ],
        ],
        data_root="/data/seg-synthetic",
        ignore=[],
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(
                keep_ratio=True,
                scale=(
                    96,
                    64,
                ),
                type="Resize",
            ),
            dict(type="LoadAnnotations"),
            dict(type="PackSegInputs"),
        ],
        split="val",
        type="FolderSegDataset",
    ),
    sampler=dict(shuffle=False, type="DefaultSampler"),
)
test_evaluator = dict(synthia=False, type="IoUBySet")
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(
        keep_ratio=True,
        scale=(
            1440,
            360,
        ),
        type="Resize",
    ),
    dict(type="LoadAnnotations"),
    dict(type="PackSegInputs"),
]
train_cfg = dict(max_iters=3, target=None, type="TargetStreamLoop", val_interval=1000000000)
train_dataloader = dict(
    batch_size=2,
    dataset=dict(
        classes=[
            [
                "sky",
            ],
            [
                "building",
            ],
            [
                "road",
            ],
            [
                "tree",
            ],
            [
                "car",
            ],
            [
                "person",
            ],
        ],
        data_root="/data/seg-synthetic",
        ignore=[],
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="LoadAnnotations"),
            dict(
                short_edge=64,
                size=56,
                type="ZoomedCrop",
                zoom=(
                    0.75,
                    2.0,
                ),
            ),
            dict(prob=0.5, type="RandomFlip"),
            dict(type="PackSegInputs"),
        ],
        rare_classes=0.3,
        type="FolderSegDataset",
    ),
    sampler=dict(shuffle=True, type="InfiniteSampler"),
)
train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(
        short_edge=360,
        size=224,
        type="ZoomedCrop",
        zoom=(
            0.75,
            2.0,
        ),
    ),
    dict(prob=0.5, type="RandomFlip"),
    dict(type="PackSegInputs"),
]
val_cfg = dict(type="ValLoop")
val_dataloader = dict(
    batch_size=1,
    dataset=dict(
        classes=[
            [
                "sky",
            ],
            [
                "building",
            ],
            [
                "road",
            ],
            [
                "tree",
            ],
            [
                "car",
            ],
            [
                "person",
            ],
        ],
        data_root="/data/seg-synthetic",
        ignore=[],
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(
                keep_ratio=True,
                scale=(
                    1440,
                    360,
                ),
                type="Resize",
            ),
            dict(type="LoadAnnotations"),
            dict(type="PackSegInputs"),
        ],
        split="val",
        type="FolderSegDataset",
    ),
    sampler=dict(shuffle=False, type="DefaultSampler"),
)
val_evaluator = dict(synthia=False, type="IoUBySet")
work_dir = "/data/gcisg_seg_small"
