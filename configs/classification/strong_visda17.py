# strong_cls_small at full size: DINOv2-B on VisDA-17. Never trained to the end.
_base_ = ["strong_cls_small.py"]
data_root = "{{$CLASSIFICATION_DATASETS:data}}/visda17"
model = dict(size=224, num_classes=12)
train_dataloader = dict(batch_size=32, num_workers=4, dataset=dict(data_root=data_root, size=224))
val_dataloader = test_dataloader = dict(num_workers=4, dataset=dict(data_root=data_root, size=224))
train_cfg = dict(max_iters=2000)
