_BASE_: strong_det_small.yaml
MODEL:
  SELF_TRAINING: {WEIGHT: 1.0}
