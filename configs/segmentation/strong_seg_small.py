_base_ = ["baseline_seg_small.py"]
model = dict(
    pretrained="hf://timm/vit_small_patch14_dinov2.lvd142m",
    backbone=dict(
        _delete_=True,
        type="PretrainedTIMMBackbone",
        model_name="vit_small_patch14_dinov2",
        out_indices=(2, 5, 8, 11),
        frozen_blocks=6,
        dynamic_img_size=True,
        dynamic_img_pad=True,
    ),
    neck=dict(type="MLANeck", in_channels=[384] * 4, out_channels=96, act_cfg=dict(type="GELU")),
    decode_head=dict(
        _delete_=True,
        type="SETRMLAHead",
        in_channels=[96] * 4,
        in_index=(0, 1, 2, 3),
        channels=192,
        mla_channels=48,
        up_scale=2,
        num_classes=19,
        dropout_ratio=0,
        norm_cfg=dict(type="BN"),
        loss_decode=dict(type="BalancedCrossEntropyLoss", power=0.3),
    ),
    # A transformer blurs an image that is far larger than the crops it was trained on.
    test_cfg=dict(mode="slide", crop_size=(336, 336), stride=(224, 224)),
)
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale=(2688, 672), keep_ratio=True),
    dict(type="ResizeToMultiple", size_divisor=14),
    dict(type="LoadAnnotations"),
    dict(type="PackSegInputs"),
]
train_dataloader = dict(dataset=dict(fill_gaps=8))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
optim_wrapper = dict(
    optimizer=dict(lr=1e-3),
    paramwise_cfg=dict(_delete_=True, custom_keys=dict(backbone=dict(lr_mult=0.02))),
)
train_cfg = dict(max_iters=1100)
default_hooks = dict(checkpoint=dict(interval=200))
