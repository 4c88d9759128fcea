# ResNet-18 with SegFormer's head, on crops round small classes: minutes on a CPU.
_base_ = ["_segmentor.py"]
model = dict(
    pretrained="hf://timm/resnet18.tv_in1k",
    data_preprocessor=dict(size=(224, 224)),
    backbone=dict(
        type="ResNet", depth=18, frozen_stages=1, norm_eval=True, norm_cfg=dict(type="BN")
    ),
    decode_head=dict(
        type="SegformerHead",
        in_channels=[64, 128, 256, 512],
        in_index=(0, 1, 2, 3),
        channels=96,
        num_classes=19,
        dropout_ratio=0,
        norm_cfg=dict(type="BN"),
        loss_decode=dict(type="BalancedCrossEntropyLoss", power=0.35),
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
    dict(type="Resize", scale=(1920, 480), keep_ratio=True),
    dict(type="LoadAnnotations"),
    dict(type="PackSegInputs"),
]
train_dataloader = dict(
    batch_size=4,
    dataset=dict(data_root="data/synthetic", pipeline=train_pipeline, rare_classes=0.3),
)
val_dataloader = test_dataloader = dict(dataset=dict(data_root="data/real", pipeline=test_pipeline))
# At lower rates, the head never learns to tell rare classes apart.
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=3e-3, weight_decay=0.01),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.033), conv_seg=dict(lr_mult=5))),
)
train_cfg = dict(max_iters=800)
default_hooks = dict(
    checkpoint=dict(interval=250), schedule=dict(type="RateScheduleHook", warmup=0.05)
)
