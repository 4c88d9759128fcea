# Sim10k to Cityscapes cars, as in the GCISG paper. It gives no batch size or length: those are ours.
_BASE_: _rcnn.yaml
MODEL:
  WEIGHTS: hf://timm/resnet101.tv_in1k
  RESNETS:
    DEPTH: 101
  ROI_HEADS:
    NUM_CLASSES: 1
INPUT:
  MIN_SIZE_TRAIN: (800,)
  FIRST_VIEW: {JITTER: 0.4, HUE: 0.4}
DATASETS:
  TRAIN: ("sim10k",)
  TEST: ("cityscapes",)
  CLASSES: [[car]]
SOLVER:
  IMS_PER_BATCH: 4
  BASE_LR: 0.001
  WEIGHT_DECAY: 0.0005
  STEPS: ()
  WARMUP_ITERS: 500
  MAX_ITER: 30000
  CHECKPOINT_PERIOD: 2500
OUTPUT_DIR: ./output/baseline_sim10k
