_BASE_: baseline_det_small.yaml
MODEL:
  WEIGHTS: hf://timm/vit_small_patch14_dinov2.lvd142m
  BACKBONE: {NAME: build_timm_pyramid_backbone}
  FPN: {OUT_CHANNELS: 96}
SOLVER:
  BACKBONE_LR_FACTOR: 0.01
