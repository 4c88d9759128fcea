# The last OpenMMLab releases. `make env STACK=upstream` builds it in .conda/upstream.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.10
  - pytorch=2.1
  - torchvision
  - detectron2=0.6
  - mmcv=2.1.0
  - mmengine=0.10.7
  - numpy<2
  - setuptools<81
  - pip
