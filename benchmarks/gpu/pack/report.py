"""Writes the results as Markdown."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from benchmarks.gpu.pack.cases import Case
from benchmarks.gpu.pack.jobs import Result
from benchmarks.gpu.pack.tile_model import CONSTANTS

Entry = dict[str, Any]
# The cells of each row, by their columns.
Rows = dict[str, dict[str, str]]
REHEARSAL = (
    "**This is a rehearsal, and none of its times is a GPU's.** modelc ran in the simulator and "
    "its peers on the CPU, so the figures show only that the steps work."
)
PEERS = {
    "eager": "Eager",
    "torch.compile": "torch.compile",
    "tensorrt": "TensorRT",
    "onnxruntime": "ORT",
}
LONGEST_REASON = 600


def state_of(result: Result | None) -> str:
    if result is None:
        return "not run"
    return "FAILED" if "failure" in result else "skipped" if "skipped" in result else "ok"


def tally(entries: list[Entry]) -> Counter[str]:
    return Counter(state_of(entry.get("result")) for entry in entries)


def describe_tally(entries: list[Entry]) -> str:
    counts = ", ".join(f"{count} {state}" for state, count in tally(entries).most_common())
    return counts or "nothing to do here"


def table(first: str, rows: Rows, caption: str) -> Iterator[str]:
    if not rows:
        return
    columns = list(dict.fromkeys(column for cells in rows.values() for column in cells))
    columns.sort(key=lambda column: column == "Remarks")
    lines = [[first, *columns], ["---"] + ["---:"] * len(columns)]
    lines += [[name, *(row.get(column, "-") for column in columns)] for name, row in rows.items()]
    yield caption
    yield "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def measured(entries: list[Entry], action: str) -> Iterator[tuple[Case, str, Result]]:
    """The case, argument and result of each such job that succeeded."""
    for entry in entries:
        if entry["action"] == action and state_of(entry.get("result")) == "ok":
            yield Case(**entry["case"]), entry["argument"], entry["result"]


def ms(time: dict[str, float]) -> str:
    """The median, and half the range of the rounds."""
    return f"{time['ms']:.4g} ±{(time['most'] - time['least']) / 2 / time['ms']:.0%}"


def checks(entries: list[Entry]) -> Iterator[str]:
    rows: Rows = defaultdict(dict)
    for entry in (entry for entry in entries if entry["action"] == "check"):
        case, result = entry["case"], entry.get("result", {})
        cell = state_of(entry.get("result"))
        if cell == "ok":
            cell = f"{result['error']:.1e}, {result['kernels']}"
        rows[case["model"]][case["precision"]] = cell
    yield from table("Model", rows, "Each cell has the relative L2 error and the kernel calls.")


def sanitizer(entries: list[Entry]) -> Iterator[str]:
    rows: Rows = defaultdict(dict)
    for entry in entries:
        state = state_of(entry.get("result"))
        rows[Case(**entry["case"]).name][entry["argument"]] = "clean" if state == "ok" else state
    yield from table("Case", rows, "The check of each case, under compute-sanitizer's tools.")


def times(entries: list[Entry]) -> Iterator[str]:
    rows: Rows = defaultdict(dict)
    for case, _, result in measured(entries, "compare"):
        row, ours = rows[case.model], result["times"]["modelc"]
        row.setdefault("modelc", ms(ours))
        for name, time in ((name, result["times"].get(name)) for name in PEERS):
            if time:
                row[PEERS[name]] = f"{ms(time)} (**{time['ms'] / ours['ms']:.2f}**)"
            if time and time["remark"]:
                row["Remarks"] = "; ".join(filter(None, [row.get("Remarks"), time["remark"]]))
    caption = "Milliseconds in fp16, ± half the range of the rounds. In bold is modelc's speed-up."
    yield from table("Network", rows, caption)

    rows = defaultdict(dict)
    for case, _, result in measured(entries, "time"):
        for size, time in result["sizes"].items():
            row = rows[f"{case.model}: {size}"]
            row[case.precision] = ms(time["modelc"])
            if "copy" in time:
                share = time["copy"]["ms"] / time["modelc"]["ms"]
                row["Remarks"] = f"{share:.0%} of a copy's bandwidth"
    yield from table("Model and inputs", rows, "Milliseconds of modelc alone.")


def decoding(entries: list[Entry]) -> Iterator[str]:
    rows: Rows = {}
    for case, _, result in measured(entries, "decode"):
        for prompt in result["prompts"]:
            seconds = {name: time["ms"] / 1000 for name, time in prompt["times"].items()}
            bandwidth = prompt["copy_bytes"] / seconds["copy"]
            rates = {side: prompt["steps"] / seconds[side] for side in ("gpu", "host")}
            shares = {side: rate * prompt["step_bytes"] / bandwidth for side, rate in rates.items()}
            rows[f"{case.model}, after {prompt['length']}"] = {
                "Error": f"{prompt['error']:.1e}",
                "Prompt": f"{prompt['length'] / seconds['prompt']:,.0f}",
                "GPU tensors": f"{rates['gpu']:,.0f} (**{shares['gpu']:.0%}**)",
                "Host tensors": f"{rates['host']:,.0f} (**{shares['host']:.0%}**)",
                "MB a step": f"{prompt['step_bytes'] / 1e6:,.1f}",
                "Copy, GB/s": f"{bandwidth / 1e9:,.0f}",
            }
    caption = "Tokens a second. In bold is decoding's share of the bandwidth of a copy."
    yield from table("Model", rows, caption)


def beside_default(entries: list[Entry], variant: str, label: str) -> Iterator[str]:
    pairs: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    for case, _, result in measured(entries, "time"):
        for size, time in result["sizes"].items():
            pairs[f"{case.model}: {size}"][case.variant] = time["modelc"]
    for case, _, result in measured(entries, "decode"):
        for prompt in result["prompts"]:
            name = f"{case.model}: {prompt['steps']} tokens after {prompt['length']}"
            pairs[name][case.variant] = prompt["times"]["gpu"]
    rows: Rows = {
        name: {
            "Default": ms(pair[""]),
            label: ms(pair[variant]),
            "Speed-up": f"{pair['']['ms'] / pair[variant]['ms']:.2f}",
        }
        for name, pair in pairs.items()
        if len(pair) == 2
    }
    yield from table("Model and inputs", rows, "Milliseconds, each from a process of its own.")


def dependent_launch(entries: list[Entry]) -> Iterator[str]:
    yield from beside_default(entries, "dependent", "`--dependent-launch`")
    yield from checks(entries)


def tuning(entries: list[Entry]) -> Iterator[str]:
    rows: Rows = {
        case.name: {
            "Candidates": str(result["offered"]),
            "Timed": str(len(result["candidates"])),
            "Winners": str(sum(row["status"] == "kept" for row in result["candidates"])),
        }
        for case, _, result in measured(entries, "tune")
    }
    yield from table("Case", rows, "What `modelc tune` tried. The JSON has each time.")
    yield from beside_default(entries, "tuned", "Tuned")
    for _, _, result in measured(entries, "fit"):
        rows = {
            f"`{name}`": {
                "Today": f"{CONSTANTS[name]:g}",
                "Fitted": f"{float(f'{value:.3g}'):g}"
                + " (unsettled)" * (name in result["unsettled"]),
            }
            for name, value in result["constants"].items()
        }
        scores = {"Today": result["before"], "Fitted": result["after"]}
        rows["Median error"] = {name: f"{x['error']:.1%}" for name, x in scores.items()}
        rows["Its pick over the best"] = {name: f"{x['regret']:.3f}" for name, x in scores.items()}
        caption = "The tile model, fitted to {samples} times at {megahertz:g} MHz.".format_map(
            result
        )
        yield from table("Constant", rows, caption)


def scaling(entries: list[Entry]) -> Iterator[str]:
    found = {
        (case.model, int(n)): result["times"] for case, n, result in measured(entries, "scale")
    }
    rows: Rows = {}
    for (model, threads), time in sorted(found.items()):
        row = rows[f"{model} /{threads}"] = {}
        for engine, label in (("modelc", "modelc"), ("onnxruntime", "ORT")):
            if engine in time:
                row[label] = ms(time[engine])
                one = found.get((model, 1))
                row[f"{label} scales"] = (
                    f"{one[engine]['ms'] / time[engine]['ms']:.1f}" if one else "-"
                )
        if "onnxruntime" in time:
            row["Speed-up over ORT"] = f"{time['onnxruntime']['ms'] / time['modelc']['ms']:.2f}"
    caption = (
        "Milliseconds in float32 on the CPU, and the gain over one thread. `/N` is at N threads."
    )
    yield from table("Network", rows, caption)


def problems(entries: dict[str, Entry]) -> Iterator[str]:
    results = {name: entry.get("result", {}) for name, entry in entries.items()}
    for reason, count in Counter(r["skipped"] for r in results.values() if "skipped" in r).items():
        yield f"Skipped {count}: {reason}."
    failures = [
        f"{name}: {result['failure'].strip()[-LONGEST_REASON:]}"
        for name, result in results.items()
        if "failure" in result
    ]
    if failures:
        yield "\n".join(["```", *failures, "```"])


SECTIONS: dict[str, Callable[[list[Entry]], Iterator[str]]] = {
    "check": checks,
    "sanitize": sanitizer,
    "time": times,
    "decode": decoding,
    "dependent-launch": dependent_launch,
    "tune": tuning,
    "cpu": scaling,
}


def render(name: str, facts: dict[str, Any], steps: dict[str, dict[str, Entry]]) -> str:
    header = {
        "Command": f"`{facts['command']}`",
        "Date": facts["date"],
        "Commit": facts["commit"],
        "Machine": facts["cpu"],
        "GPU": "{gpu}, {architecture}, {multiprocessors} multiprocessors".format_map(facts),
        "Driver": facts["driver"],
        "Software": ", ".join(facts["software"]),
        "Peers on the GPU": ", ".join(facts["peers"]),
    }
    parts = [f"# Results: {name}", *[REHEARSAL] * facts["is_rehearsal"]]
    parts.append("\n".join(f"- {label}: {text}" for label, text in header.items()))
    for step in filter(steps.__contains__, SECTIONS):
        entries = list(steps[step].values())
        parts += [f"## {step}", f"Jobs: {describe_tally(entries)}."]
        parts += [*SECTIONS[step](entries), *problems(steps[step])]
    return "\n\n".join(parts) + "\n"
