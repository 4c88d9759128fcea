# Office-31, amazon to webcam, on ResNet-50; AutoDIAL's paper used Inception-BN and AlexNet.
_base_ = ["_classifier.py"]
data_root = "{{$CLASSIFICATION_DATASETS:data}}/office31"
model = dict(
    backbone="resnet50",
    pretrained="hf://timm/resnet50.tv_in1k",
    size=224,
    num_classes=31,
    first_view=dict(jitter=0.4, hue=0.1),
)
train_dataloader = dict(
    num_workers=2,
    dataset=dict(data_root=f"{data_root}/amazon", size=224, crop_area=0.5, flip=True),
)
val_dataloader = test_dataloader = dict(dataset=dict(data_root=f"{data_root}/webcam", size=224))
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1))))
train_cfg = dict(epochs=20)
default_hooks = dict(schedule=dict(type="RateScheduleHook", shape="annealed"))
