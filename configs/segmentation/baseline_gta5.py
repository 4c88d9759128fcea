# GTA5 to Cityscapes, as in the GCISG paper; what it leaves unsaid is from CSG's.
_base_ = ["_segmentor.py"]
data_root = "{{$MMSEG_DATASETS:data}}"
model = dict(
    pretrained="hf://timm/resnet50.tv_in1k",
    data_preprocessor=dict(size=(512, 512)),
    backbone=dict(
        type="ResNet",
        depth=50,
        strides=(1, 2, 1, 1),
        dilations=(1, 1, 2, 4),
        contract_dilation=True,
        norm_cfg=dict(type="SyncBN"),
    ),
    decode_head=dict(
        type="ASPPHead",
        in_channels=2048,
        in_index=3,
        channels=256,
        dilations=(1, 12, 24, 36),
        num_classes=19,
        norm_cfg=dict(type="SyncBN"),
    ),
    first_view=dict(jitter=0.4, hue=0.4),
)
train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(type="ZoomedCrop", size=512, short_edge=1052, zoom=(0.75, 1.25), on_small_class=0),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackSegInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale=(2048, 1024), keep_ratio=True),
    dict(type="LoadAnnotations"),
    dict(type="PackSegInputs"),
]
train_dataloader = dict(
    batch_size=6,
    num_workers=4,
    dataset=dict(data_root=f"{data_root}/gta5", pipeline=train_pipeline),
)
# To score more sets, add them by name: bdd100k=..., mapillary=...
val_dataloader = dict(
    num_workers=2,
    dataset=dict(data_root=dict(cityscapes=f"{data_root}/cityscapes"), pipeline=test_pipeline),
)
test_dataloader = val_dataloader
optim_wrapper = dict(optimizer=dict(type="SGD", lr=1e-3, momentum=0.9, weight_decay=5e-4))
train_cfg = dict(max_iters=100_000)
