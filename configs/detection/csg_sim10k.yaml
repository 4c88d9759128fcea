_BASE_: baseline_sim10k.yaml
MODEL:
  META_ARCHITECTURE: CSGRCNN
  CSG: {GRID: 8}
OUTPUT_DIR: ./output/csg_sim10k
