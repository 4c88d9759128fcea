_base_ = ["baseline_cls_small.py"]
model = dict(
    backbone="vit_small_patch14_dinov2",
    backbone_options=dict(dynamic_img_size=True),
    pretrained="hf://timm/vit_small_patch14_dinov2.lvd142m",
    size=224,
    label_smoothing=0.1,
)
train_dataloader = dict(batch_size=16, dataset=dict(size=224))
val_dataloader = test_dataloader = dict(dataset=dict(size=224))
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type="AdamW", lr=1e-3, weight_decay=0.01),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.002))),
)
