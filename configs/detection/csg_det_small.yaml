_BASE_: baseline_det_small.yaml
MODEL:
  META_ARCHITECTURE: CSGRCNN
