"""Time each fast path beside its baseline, with peak memory, and print docs/speed.md's table.

python benchmarks/speed [--device cuda] [--only REGEX]

It needs torch and torchvision alone. The rows for Detectron2 and MMSegmentation appear where
those are installed.
"""

import argparse
import re
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2]))

import plain_torch
import torch
from timing import compare

from gcisg_plugins.training.hardware import keep_freed_memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--only", default="", help="run the rows whose name matches")
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # the hosts' deprecations would break up the table
    keep_freed_memory()  # as `gcisg train` does; the baselines gain most from it
    torch.backends.cudnn.benchmark = True
    cases = list(plain_torch.cases(args.device))
    if find_spec("detectron2") and find_spec("mmseg"):
        import hosts

        cases += hosts.cases(args.device)
    is_gpu = args.device.type == "cuda"
    hardware = torch.cuda.get_device_name() if is_gpu else f"{torch.get_num_threads()} CPU threads"
    print(f"torch {torch.__version__}, {hardware}\n")
    print("| what | baseline, ms | ours, ms | ours / baseline | baseline, MiB | ours, MiB |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, baseline, ours in cases:
        if re.search(args.only, name):
            (base_time, our_time), (base_peak, our_peak) = compare([baseline, ours], args.device)
            print(
                f"| {name} | {1e3 * base_time:.1f} | {1e3 * our_time:.1f} "
                f"| {our_time / base_time:.2f} | {base_peak >> 20} | {our_peak >> 20} |",
                flush=True,
            )


main()
