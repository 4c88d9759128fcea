_BASE_: strong_det_small.yaml
MODEL:
  SELF_TRAINING: {WEIGHT: 1.0, START: 0.6, THRESHOLD: 0.6}
