# For those who must ship a ResNet-18. strong_seg_small is far more accurate.
_base_ = ["baseline_seg_small.py"]
model = dict(backbone=dict(norm_eval=True), decode_head=dict(loss_decode=dict(power=0.35)))
test_pipeline = _base_.test_pipeline
test_pipeline[1].update(scale=(1920, 480))
train_dataloader = dict(dataset=dict(fill_gaps=8))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
train_cfg = dict(max_iters=1600)
