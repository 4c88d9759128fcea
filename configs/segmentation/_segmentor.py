_base_ = ["../_runtime.py"]
custom_imports = dict(imports=["gcisg_plugins.segmentation"])
default_scope = "mmseg"
model = dict(
    type="StyledEncoderDecoder",
    data_preprocessor=dict(
        type="SegDataPreProcessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
    ),
    bfloat16=True,
    channels_last=True,
    test_cfg=dict(mode="whole"),
)
train_dataloader = dict(
    sampler=dict(type="InfiniteSampler", shuffle=True), dataset=dict(type="FolderSegDataset")
)
val_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="FolderSegDataset", split="val"),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="IoUBySet")
test_evaluator = val_evaluator
