_base_ = ["baseline_gta5.py"]
model = dict(
    type="GCISGEncoderDecoder",
    method=dict(guidance_weight=1.0, invariance_weight=1.0, grid=8, average_projector=False),
    clean_guide=False,
)
