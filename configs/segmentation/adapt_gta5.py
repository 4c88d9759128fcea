_base_ = ["strong_gta5.py"]
model = dict(self_training=dict(weight=1.0, start=0.636, threshold=0, soft=True, momentum=0.999))
train_cfg = dict(target=f"{_base_.data_root}/cityscapes")
