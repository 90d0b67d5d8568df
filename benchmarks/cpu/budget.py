"""What a published model may cost to compile, and how much of its work must be tuned."""

from benchmarks.commands import CheckError, Cost, Library, cost_of
from benchmarks.cpu.tuned_work import tuned_work

GIB = 2**30
MOST_SECONDS, MOST_BYTES = 90, 3 * GIB
LEAST_TUNED_SHARE = 0.9
# Stops a compile that is far over its budget before it takes the machine down.
LAUNCHER = ["timeout", "--verbose", "--foreground", "600", "prlimit", f"--data={2 * MOST_BYTES}"]
COLUMNS = ["CPU compile", "CUDA plan", "Tuned"]


def seconds_of(cost: Cost) -> float:
    """With one core to itself, it would take its CPU time. Any more is the machine's load."""
    return min(cost.seconds, cost.cpu_seconds)


def cells(library: Library) -> list[str]:
    dry_run = ["compile", library.model.onnx_file, "--target=cuda", "--dry-run"]
    costs = [library.cost, cost_of(*LAUNCHER, library.modelc, *dry_run)]
    work = tuned_work(library)
    figures = [f"{seconds_of(cost):.1f} s, {cost.peak_bytes / GIB:.2f} GiB" for cost in costs]
    figures.append("no products" if work.share is None else f"{work.share:.1%}")

    faults = []
    if any(seconds_of(cost) > MOST_SECONDS or cost.peak_bytes > MOST_BYTES for cost in costs):
        faults.append(f"it takes over {MOST_SECONDS} s or {MOST_BYTES // GIB} GiB")
    if work.share is not None and work.share < LEAST_TUNED_SHARE:
        faults.append(f"no tuned kernel computes {', '.join(work.untuned[:5])}")
    if faults:
        found = "; ".join(f"{name}: {text}" for name, text in zip(COLUMNS, figures, strict=True))
        raise CheckError(f"the results match, but {', and '.join(faults)}\n{found}")
    return figures
