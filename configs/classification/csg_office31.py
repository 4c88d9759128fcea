_base_ = ["baseline_office31.py"]
model = dict(type="CSGClassifier")
