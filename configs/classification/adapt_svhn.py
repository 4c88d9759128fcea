# Digits of either polarity, in grey, then self-training on bent and blurred target digits.
_base_ = ["autodial_svhn.py"]
style = dict(randaugment=9, geometric=True, blur=0.3, invert=0.5)
model = dict(
    backbone="deep_digits",
    first_view=style,
    target_view=dict(style, randaugment=18),
    self_training=dict(weight=1.0, start=0.2, threshold=0.9, balance=1.0),
)
train_dataloader = dict(batch_size=64, dataset=dict(crop_area=0.6))
optim_wrapper = dict(optimizer=dict(_delete_=True, type="AdamW", lr=2e-3, weight_decay=0.05))
train_cfg = dict(max_iters=3000)
default_hooks = dict(schedule=dict(shape="cosine", warmup=0.02))
