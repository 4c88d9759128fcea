# For those who must ship a ResNet-18. strong_seg_small is more accurate.
_base_ = ["baseline_seg_small.py"]
model = dict(
    backbone=dict(strides=(1, 2, 2, 2), dilations=(1, 1, 1, 1), frozen_stages=1, norm_eval=True),
    decode_head=dict(
        _delete_=True,
        type="SegformerHead",
        in_channels=[64, 128, 256, 512],
        in_index=(0, 1, 2, 3),
        channels=96,
        num_classes=19,
        dropout_ratio=0,
        norm_cfg=dict(type="BN"),
        loss_decode=dict(type="BalancedCrossEntropyLoss", power=0.35),
    ),
)
test_pipeline = _base_.test_pipeline
test_pipeline[1].update(scale=(1920, 480))
train_dataloader = dict(dataset=dict(fill_gaps=8))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
# At the baseline's rates, the head never learns to tell rare classes apart.
optim_wrapper = dict(
    optimizer=dict(lr=3e-3),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.033), conv_seg=dict(lr_mult=5))),
)
train_cfg = dict(max_iters=800)
