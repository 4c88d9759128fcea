# What every MMEngine config here shares.
train_cfg = dict(type="TargetStreamLoop", val_interval=10**9)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50, log_metric_by_epoch=False),
    checkpoint=dict(type="WholeCheckpointHook", interval=2500),
    monitor=dict(type="MonitorHook", interval=200),
)
custom_hooks = []
log_processor = dict(by_epoch=False)
env_cfg = dict(cudnn_benchmark=True, dist_cfg=dict(backend="nccl"))
randomness = dict(seed=0)
load_from = None
resume = False
