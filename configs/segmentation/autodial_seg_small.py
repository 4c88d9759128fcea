_base_ = ["baseline_seg_small.py"]
model = dict(type="AutoDIALEncoderDecoder", backbone=dict(norm_cfg=dict(type="DA")))
