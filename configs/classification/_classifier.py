_base_ = ["../_runtime.py"]
custom_imports = dict(imports=["gcisg_plugins.classification"])
default_scope = "mmengine"
model = dict(type="StyledClassifier", bfloat16=True, channels_last=True)
train_dataloader = dict(
    batch_size=32,
    sampler=dict(type="InfiniteSampler", shuffle=True),
    dataset=dict(type="FolderClsDataset"),
)
val_dataloader = dict(
    batch_size=64,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="FolderClsDataset", split="val"),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="ClassAccuracy")
test_evaluator = val_evaluator
optim_wrapper = dict(optimizer=dict(type="SGD", lr=1e-2, momentum=0.9, weight_decay=5e-4))
