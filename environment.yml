# The current stack. `make env` builds it in .conda/current and adds this package with pip.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pytorch=2.10
  - torchvision
  - detectron2=0.6
  - libgl  # for opencv-python, which the OneDL packages require
  - libglib
  - xorg-libxcb
  - pip
