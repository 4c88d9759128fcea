_base_ = ["baseline_visda17.py"]
model = dict(type="GCISGClassifier")
