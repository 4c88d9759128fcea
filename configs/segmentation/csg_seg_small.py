_base_ = ["baseline_seg_small.py"]
model = dict(type="CSGEncoderDecoder", method=dict(grid=2, queue_length=4096))
