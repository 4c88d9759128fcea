_BASE_: baseline_det_small.yaml
MODEL:
  WEIGHTS: hf://timm/vit_small_patch14_dinov2.lvd142m
  BACKBONE: {NAME: build_timm_pyramid_backbone}
  TIMM: {FROZEN_BLOCKS: 6, WINDOW: 384}
  FPN: {OUT_CHANNELS: 96}
INPUT:
  PASTED_OBJECTS: 6
SOLVER:
  BACKBONE_LR_FACTOR: 0.03
  MAX_ITER: 1000
