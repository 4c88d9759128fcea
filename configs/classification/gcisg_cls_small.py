_base_ = ["baseline_cls_small.py"]
model = dict(type="GCISGClassifier", method=dict(queue_length=4096))
