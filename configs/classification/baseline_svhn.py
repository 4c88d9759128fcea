# SVHN to MNIST, with the network and schedule of AutoDIAL's paper, from random weights.
_base_ = ["_classifier.py"]
data_root = "{{$CLASSIFICATION_DATASETS:data}}"
model = dict(backbone="digits", size=32, num_classes=10)
train_dataloader = dict(batch_size=128, dataset=dict(data_root=f"{data_root}/svhn", size=32))
val_dataloader = test_dataloader = dict(dataset=dict(data_root=f"{data_root}/mnist", size=32))
train_cfg = dict(epochs=25)
default_hooks = dict(
    checkpoint=dict(interval=500), schedule=dict(type="RateScheduleHook", shape="annealed")
)
