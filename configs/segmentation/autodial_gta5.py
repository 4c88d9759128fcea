_base_ = ["baseline_gta5.py"]
model = dict(
    type="AutoDIALEncoderDecoder", backbone=dict(norm_cfg=dict(type="DA", synchronise=True))
)
train_cfg = dict(target=f"{_base_.data_root}/cityscapes")
