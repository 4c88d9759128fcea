_BASE_: strong_sim10k.yaml
MODEL:
  SELF_TRAINING: {WEIGHT: 1.0, MOMENTUM: 0.999}
DATASETS:
  TARGET: ("cityscapes",)
OUTPUT_DIR: ./output/adapt_sim10k
