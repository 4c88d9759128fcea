_base_ = ["strong_seg_small.py"]
model = dict(self_training=dict(weight=1.0, start=0.636, threshold=0, soft=True))
