_base_ = ["baseline_visda17.py"]
model = dict(
    type="GCISGClassifier",
    method=dict(guidance_weight=1.0, invariance_weight=1.0, average_projector=False),
    clean_guide=False,
)
