# strong_det_small at full size: DINOv2-B, Sim10k to Cityscapes. Never trained to the end.
_BASE_: strong_det_small.yaml
MODEL:
  WEIGHTS: hf://timm/vit_base_patch14_dinov2.lvd142m
  TIMM: {NAME: vit_base_patch14_dinov2, WINDOW: 960}
  FPN: {OUT_CHANNELS: 256}
  ANCHOR_GENERATOR:
    SIZES: [[24, 48], [80, 128], [220, 380]]
  RPN:
    PRE_NMS_TOPK_TRAIN: 2000
    POST_NMS_TOPK_TRAIN: 1000
    PRE_NMS_TOPK_TEST: 1000
    POST_NMS_TOPK_TEST: 1000
  ROI_HEADS: {NUM_CLASSES: 1, BATCH_SIZE_PER_IMAGE: 256}
  ROI_BOX_HEAD: {FC_DIM: 1024}
INPUT:
  MIN_SIZE_TRAIN: (800,)
  MIN_SIZE_TEST: 800
  MAX_SIZE_TEST: 1600
  ZOOMED_CROP: {SIZE: 640}
DATASETS:
  TRAIN: ("sim10k",)
  TEST: ("cityscapes",)
  CLASSES: [[car]]
DATALOADER:
  NUM_WORKERS: 4
SOLVER:
  BASE_LR: 0.0003
  WARMUP_ITERS: 500
  MAX_ITER: 20000
  CHECKPOINT_PERIOD: 2500
OUTPUT_DIR: ./output/strong_sim10k
