#!/usr/bin/env python
"""Train or score a Detectron2 config, with the stock script's flags."""

from gcisg_plugins.detection.launch import main

if __name__ == "__main__":
    main()
