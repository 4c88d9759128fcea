_base_ = ["baseline_seg_small.py"]
# At so low a backbone rate there is little to forget, and the default guidance only holds it back.
model = dict(
    type="GCISGEncoderDecoder",
    method=dict(guidance_weight=0.03, average_projector=True, queue_length=4096),
    clean_guide=True,
)
