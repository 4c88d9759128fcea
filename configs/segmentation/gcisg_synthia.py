_base_ = ["gcisg_gta5.py"]
train_dataloader = dict(dataset=dict(data_root=f"{_base_.data_root}/synthia"))
val_evaluator = test_evaluator = dict(synthia=True)
