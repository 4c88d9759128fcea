# A linear head on frozen DINOv2-B.
_base_ = ["_classifier.py"]
model = dict(
    backbone="vit_base_patch14_dinov2",
    backbone_options=dict(dynamic_img_size=True),
    pretrained="hf://timm/vit_base_patch14_dinov2.lvd142m",
    frozen_backbone=True,
    size=168,
    num_classes=2,
)
train_dataloader = dict(batch_size=16, dataset=dict(data_root="data/synthetic", size=168))
val_dataloader = test_dataloader = dict(dataset=dict(data_root="data/real", size=168))
optim_wrapper = dict(optimizer=dict(_delete_=True, type="AdamW", lr=5e-4, weight_decay=0.01))
train_cfg = dict(max_iters=240)
default_hooks = dict(checkpoint=dict(interval=120), schedule=dict(type="RateScheduleHook"))
