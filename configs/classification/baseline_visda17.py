# VisDA-17, as in the GCISG paper. Its score is mean_class_accuracy.
_base_ = ["_classifier.py"]
data_root = "{{$CLASSIFICATION_DATASETS:data}}/visda17"
style = dict(randaugment=6, geometric=True)
model = dict(
    backbone="resnet101",
    pretrained="hf://timm/resnet101.tv_in1k",
    size=224,
    hidden=512,
    num_classes=12,
    first_view=style,
    second_view=style,
)
train_dataloader = dict(num_workers=4, dataset=dict(data_root=data_root, size=224, flip=True))
val_dataloader = test_dataloader = dict(num_workers=4, dataset=dict(data_root=data_root, size=224))
optim_wrapper = dict(optimizer=dict(lr=1e-3))
train_cfg = dict(epochs=30)
