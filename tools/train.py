#!/usr/bin/env python
"""Train a segmentation or classification config on MMEngine's runner."""

from gcisg_plugins.errors import without_traceback
from gcisg_plugins.mm.launch import train

if __name__ == "__main__":
    with without_traceback():
        train()
