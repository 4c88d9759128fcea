_base_ = ["strong_cls_small.py"]
model = dict(self_training=dict(weight=1.0, balance=1.0, threshold=0.3), target_view=dict())
