# CSG's authors pair this weight with frozen BatchNorm and a tenth of the rate in the backbone.
_base_ = ["baseline_gta5.py"]
model = dict(
    type="CSGEncoderDecoder", method=dict(weight=75.0, grid=8), backbone=dict(norm_eval=True)
)
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1))))
