_base_ = ["baseline_svhn.py"]
model = dict(type="AutoDIALClassifier", norm_cfg=dict(type="DA"), entropy_weight=0.1)
train_cfg = dict(target=f"{_base_.data_root}/mnist")
