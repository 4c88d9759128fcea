_BASE_: strong_sim10k.yaml
MODEL:
  SELF_TRAINING: {WEIGHT: 1.0, START: 0.6, THRESHOLD: 0.6, MOMENTUM: 0.999}
DATASETS:
  TARGET: ("cityscapes",)
OUTPUT_DIR: ./output/adapt_sim10k
