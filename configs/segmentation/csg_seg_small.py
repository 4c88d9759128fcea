_base_ = ["baseline_seg_small.py"]
model = dict(type="CSGEncoderDecoder", method=dict(queue_length=4096))
