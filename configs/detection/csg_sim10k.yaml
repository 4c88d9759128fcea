_BASE_: baseline_sim10k.yaml
MODEL:
  META_ARCHITECTURE: CSGRCNN
OUTPUT_DIR: ./output/csg_sim10k
