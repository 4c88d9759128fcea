# For those who must ship a ResNet-18. strong_seg_small is more accurate.
_base_ = ["baseline_seg_small.py"]
train_dataloader = dict(dataset=dict(fill_gaps=8))
