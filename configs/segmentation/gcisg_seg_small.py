_base_ = ["baseline_seg_small.py"]
model = dict(type="GCISGEncoderDecoder", method=dict(grid=2, queue_length=4096))
