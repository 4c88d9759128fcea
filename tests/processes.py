"""Run a function in two gloo processes and collect what each returns."""

import os

import torch
import torch.distributed as dist
import torch.multiprocessing


def _worker(rank, function, folder, arguments):
    torch.set_num_threads(1)
    os.environ["LOCAL_RANK"] = str(rank)
    dist.init_process_group("gloo", f"file://{folder}/rendezvous", rank=rank, world_size=2)
    torch.save(function(rank, *arguments), folder / f"result{rank}.pt")
    dist.barrier()
    dist.destroy_process_group()


def in_two_processes(function, folder, *arguments):
    torch.multiprocessing.spawn(_worker, (function, folder, arguments), nprocs=2)
    return [torch.load(folder / f"result{rank}.pt") for rank in range(2)]
