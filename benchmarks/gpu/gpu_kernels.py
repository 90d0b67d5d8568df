"""What can be asked of a library's GPU kernels without a GPU."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.commands import Library, output_of

Json = dict[str, Any]
ARCHITECTURES = ["sm_80", "sm_90"]
PRODUCTS = {"Conv", "Gemm", "MatMul"}
# The kernels of few rows, of depthwise windows, and of attention in float32.
UNTILED = ("gemv", "split", "depthwise", "attention")
LEAST_SECTOR_USE, WORST_BANK_CONFLICT = 0.9, 2
# The most calls in fp16, and the models whose large products must be spread out.
MOST_CALLS = {"efficientnet_b0": 85, "resnet50": 57, "bert_base": 87}
SPREAD_OUT = {"resnet50", "bert_base"}
LARGE_FLOPS, FEWEST_BLOCKS, SMALLEST_TILE = 1e8, 64, [32, 64]


def functions_on_tensor_cores(fatbin: Path) -> set[str]:
    """Those whose machine code has such an instruction, for every architecture."""
    tools = Path(sys.prefix, "bin")
    found = []
    for architecture in ARCHITECTURES:
        command = (tools / "cuobjdump", "--dump-sass", "--gpu-architecture", architecture, fatbin)
        pieces = re.split(r"Function : (\w+)", output_of("env", f"NVDISASM_PATH={tools}", *command))
        found.append(
            {name for name, code in zip(pieces[1::2], pieces[2::2], strict=True) if "HMMA" in code}
        )
    return set.intersection(*found)


def product_faults(variant: Json, on_tensor_cores: set[str], accesses: Json) -> Iterator[str]:
    if variant["function"] not in on_tensor_cores:
        yield "has no tensor-core instruction"
    elif report := accesses.get(variant["function"]):
        if report["main_loop_sector_use"] < LEAST_SECTOR_USE:
            yield f"uses {report['main_loop_sector_use']:.0%} of the sectors that it loads"
        if report["worst_bank_conflict"] > WORST_BANK_CONFLICT:
            yield f"has a {report['worst_bank_conflict']}-way bank conflict"


def spreading_faults(variant: Json) -> Iterator[str]:
    tile = variant.get("tile", [0, 0])[:2]
    if variant["tasks"] < FEWEST_BLOCKS or any(map(int.__lt__, sorted(tile), SMALLEST_TILE)):
        yield f"has {variant['tasks']} blocks with tiles of {tile}"


def untiled_products(graph: Json) -> set[str]:
    """The product nodes that are in no kernel made for products."""
    products, suited = set(), set()
    for kernel in graph["kernels"]:
        nodes = {
            node for node, op in zip(kernel["nodes"], kernel["ops"], strict=True) if op in PRODUCTS
        }
        products |= nodes
        if "tile" in kernel["variants"][-1] or kernel["name"].startswith(UNTILED):
            suited |= nodes
    return products - suited


def faults_of(library: Library, fatbin: Path, access_report: Path) -> Iterator[str]:
    graph, name = library.graph, library.model.name
    calls = len(graph["kernels"]) + len(graph["moves"])
    if graph["precision"] == "fp16" and calls > MOST_CALLS.get(name, calls):
        yield f"{calls} calls are more than {MOST_CALLS[name]}"
    if graph["copies"]:
        yield "there are copies between the host and the GPU"
    yield from (f"node {node} is not tiled" for node in untiled_products(graph))
    is_reduced = graph["precision"] != "fp32"
    on_tensor_cores = functions_on_tensor_cores(fatbin) if is_reduced else set()
    accesses = json.loads(access_report.read_text())
    for kernel in graph["kernels"]:
        is_large = name in SPREAD_OUT and kernel["flops"] > LARGE_FLOPS
        for variant in kernel["variants"]:
            faults = ["spills" for used in variant["resources"] if used["spill_bytes"]]
            if is_reduced and "tile" in variant:
                faults += product_faults(variant, on_tensor_cores, accesses)
            if is_large and kernel["name"].startswith(("matmul", "conv")):
                faults += spreading_faults(variant)
            yield from (f"{variant['function']} {fault}" for fault in faults)
