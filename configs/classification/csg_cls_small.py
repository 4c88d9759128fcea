_base_ = ["baseline_cls_small.py"]
model = dict(type="CSGClassifier", method=dict(queue_length=4096))
