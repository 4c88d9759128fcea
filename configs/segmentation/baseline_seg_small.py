# ResNet-18 with a thin DeepLabV3+ head, on crops round small classes: minutes on a CPU.
_base_ = ["_segmentor.py"]
model = dict(
    pretrained="hf://timm/resnet18.tv_in1k",
    data_preprocessor=dict(size=(224, 224)),
    backbone=dict(
        type="ResNet",
        depth=18,
        strides=(1, 2, 2, 1),
        dilations=(1, 1, 1, 2),
        contract_dilation=True,
        norm_cfg=dict(type="BN"),
    ),
    decode_head=dict(
        type="DepthwiseSeparableASPPHead",
        in_channels=512,
        in_index=3,
        channels=96,
        dilations=(1, 3, 6),
        c1_in_channels=64,
        c1_channels=32,
        num_classes=19,
        norm_cfg=dict(type="BN"),
        loss_decode=dict(type="BalancedCrossEntropyLoss"),
    ),
    first_view=dict(jitter=0.4, hue=0.1),
)
train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(type="ZoomedCrop", size=224, short_edge=360, zoom=(0.75, 2.0)),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackSegInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale=(1440, 360), keep_ratio=True),
    dict(type="LoadAnnotations"),
    dict(type="PackSegInputs"),
]
train_dataloader = dict(
    batch_size=4,
    dataset=dict(data_root="data/synthetic", pipeline=train_pipeline, rare_classes=0.3),
)
val_dataloader = test_dataloader = dict(dataset=dict(data_root="data/real", pipeline=test_pipeline))
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=1e-3, weight_decay=0.01),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1))),
)
train_cfg = dict(max_iters=1200)
default_hooks = dict(
    checkpoint=dict(interval=250), schedule=dict(type="RateScheduleHook", warmup=0.05)
)
