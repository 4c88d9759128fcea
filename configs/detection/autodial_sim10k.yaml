_BASE_: baseline_sim10k.yaml
MODEL:
  META_ARCHITECTURE: AutoDIALRCNN
  RESNETS: {NORM: DA}
DATASETS:
  TARGET: ("cityscapes",)
OUTPUT_DIR: ./output/autodial_sim10k
