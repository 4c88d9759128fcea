_base_ = ["strong_visda17.py"]
model = dict(self_training=dict(weight=1.0, balance=1.0, threshold=0.3), target_view=dict())
train_cfg = dict(target=f"{_base_.data_root}/validation")
