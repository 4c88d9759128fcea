_base_ = ["baseline_seg_small.py"]
model = dict(
    type="AutoDIALEncoderDecoder",
    # Four crops give noisy moments, so the running ones average over more steps.
    backbone=dict(norm_cfg=dict(type="DA", momentum=0.03), frozen_stages=-1, norm_eval=False),
)
