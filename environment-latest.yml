# The newest release of everything on PyPI, so without Detectron2. `make env STACK=latest` builds it.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.14  # ONNX Runtime has no build for 3.15
  - libgl  # for opencv-python, which the OneDL packages require
  - libglib
  - xorg-libxcb
  - pip
