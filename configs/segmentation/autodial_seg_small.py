_base_ = ["baseline_seg_small.py"]
# Four crops give noisy moments, so the running ones average over more steps.
model = dict(type="AutoDIALEncoderDecoder", backbone=dict(norm_cfg=dict(type="DA", momentum=0.03)))
