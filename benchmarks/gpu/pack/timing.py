"""Times a library beside PyTorch, with CUDA events."""

import statistics
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from device import Array
from networks import NETWORKS

# PyTorch's default stream, as the driver names it.
LEGACY_STREAM = 1
ROUNDS, RUNS_PER_ROUND = 15, 50
Run = Callable[[], object]


def round_ms(run: Run) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(RUNS_PER_ROUND):
        run()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / RUNS_PER_ROUND


def peers_of(name: str, inputs: list[Array]) -> dict[str, Run]:
    """The network in float16, with its images' channels last, which is PyTorch's fastest."""
    torch.backends.cudnn.benchmark = True
    network = NETWORKS[name]().eval().half().cuda()
    tensors = [torch.from_numpy(array).cuda() for array in inputs]
    tensors = [tensor.half() if tensor.is_floating_point() else tensor for tensor in tensors]
    if tensors[0].dim() == 4:
        network = network.to(memory_format=torch.channels_last)
        tensors[0] = tensors[0].contiguous(memory_format=torch.channels_last)
    # Put off until the first run, where a failure is only a remark.
    compiled = cache(partial(torch.compile, network, mode="reduce-overhead"))

    def replay() -> object:
        torch.compiler.cudagraph_mark_step_begin()
        return compiled()(*tensors)

    return {"eager": partial(network, *tensors), "compiled": replay}


@torch.no_grad()  # type: ignore[untyped-decorator]
def compare(name: str, start: Run, inputs: list[Array], moved_bytes: int) -> dict[str, Any]:
    """Each engine's median milliseconds, over rounds in which they take turns."""
    engines = {"modelc": start} | (peers_of(name, inputs) if name in NETWORKS else {})
    if moved_bytes:
        source, target = (torch.zeros(moved_bytes // 8, device="cuda") for _ in range(2))
        engines["copy"] = partial(target.copy_, source)
    report: dict[str, Any] = {"gpu": torch.cuda.get_device_name(), "torch": torch.__version__}
    for engine in list(engines):
        try:
            round_ms(engines[engine])
        except Exception as error:  # torch.compile needs Triton and a C compiler.
            if engine != "compiled":
                raise
            report["remark"] = f"torch.compile failed: {type(error).__name__}"
            del engines[engine]
    rounds = [{engine: round_ms(run) for engine, run in engines.items()} for _ in range(ROUNDS)]
    return report | {
        engine: statistics.median(times[engine] for times in rounds) for engine in engines
    }


def rehearse(name: str, inputs: list[Array], outputs: list[Array]) -> dict[str, Any]:
    """All that can be done without a GPU: PyTorch's network takes and gives the same shapes."""
    if name not in NETWORKS:
        return {}
    result = NETWORKS[name]().eval()(*map(torch.from_numpy, inputs))
    if tuple(result.shape) != outputs[0].shape:
        raise RuntimeError(f"PyTorch's network gives {result.shape}, not {outputs[0].shape}")
    return {"remark": "PyTorch's network runs on the CPU"}
