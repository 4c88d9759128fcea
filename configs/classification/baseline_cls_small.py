# ResNet-18 on small images: any class-per-folder set, minutes on a CPU.
_base_ = ["_classifier.py"]
model = dict(
    backbone="resnet18",
    pretrained="hf://timm/resnet18.tv_in1k",
    size=128,
    num_classes=2,
    first_view=dict(jitter=0.4, hue=0.1),
)
train_dataloader = dict(
    dataset=dict(data_root="data/synthetic", size=128, crop_area=0.5, flip=True)
)
val_dataloader = test_dataloader = dict(dataset=dict(data_root="data/real", size=128))
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1))))
train_cfg = dict(max_iters=400)
default_hooks = dict(
    checkpoint=dict(interval=250), schedule=dict(type="RateScheduleHook", warmup=0.05)
)
