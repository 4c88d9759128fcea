_base_ = ["baseline_seg_small.py"]
model = dict(type="GCISGEncoderDecoder", method=dict(queue_length=4096))
