#!/usr/bin/env python
"""Test a segmentation or classification config on MMEngine's runner."""

from gcisg_plugins.errors import without_traceback
from gcisg_plugins.mm.launch import test

if __name__ == "__main__":
    with without_traceback():
        test()
