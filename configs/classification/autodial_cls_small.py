_base_ = ["baseline_cls_small.py"]
model = dict(type="AutoDIALClassifier", norm_cfg=dict(type="DA"), entropy_weight=0.1)
