# strong_seg_small at full size: DINOv2-B, GTA5 to Cityscapes. Never trained to the end.
_base_ = ["strong_seg_small.py"]
data_root = "{{$MMSEG_DATASETS:data}}"
model = dict(
    pretrained="hf://timm/vit_base_patch14_dinov2.lvd142m",
    data_preprocessor=dict(size=(518, 518)),
    backbone=dict(model_name="vit_base_patch14_dinov2"),
    neck=dict(in_channels=[768] * 4, out_channels=256),
    decode_head=dict(
        in_channels=[256] * 4, channels=512, mla_channels=128, norm_cfg=dict(type="SyncBN")
    ),
    test_cfg=dict(crop_size=(518, 518), stride=(350, 350)),
)
train_pipeline = _base_.train_pipeline
train_pipeline[2].update(size=518, short_edge=540)
test_pipeline = _base_.test_pipeline
test_pipeline[1].update(scale=(4032, 1008))
train_dataloader = dict(
    num_workers=4, dataset=dict(data_root=f"{data_root}/gta5", pipeline=train_pipeline)
)
val_dataloader = test_dataloader = dict(
    num_workers=2,
    dataset=dict(data_root=f"{data_root}/cityscapes", pipeline=test_pipeline),
)
optim_wrapper = dict(optimizer=dict(lr=3e-4))
train_cfg = dict(max_iters=20_000)
default_hooks = dict(checkpoint=dict(interval=2500))
