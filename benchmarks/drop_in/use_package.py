"""use_package.py PACKAGE ENGINE SECONDS FILE...: prints its answers and times as JSON.

It imports nothing from the checkout, so it also runs where modelc is installed from its wheel.
"""

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxruntime

# What must be equal, and the scores.
Answer = tuple[object, list[float]]
Reader = Callable[[Path], Answer]


def start_magika(package: Any) -> Reader:
    magika = package.Magika()

    def identify(file: Path) -> Answer:
        result = magika.identify_path(file)
        return [str(result.dl.label), str(result.output.label)], [result.score]

    return identify


def start_rapidocr(package: Any) -> Reader:
    engine = package.RapidOCR()

    def read(file: Path) -> Answer:
        result = engine(file)
        return [result.txts, result.boxes.tolist()], list(result.scores)

    return read


def timed_sessions(session_class: type, seconds: list[float]) -> type:
    class TimedSession(session_class):
        def __init__(self, *arguments: object, **options: object) -> None:
            start = time.perf_counter()
            super().__init__(*arguments, **options)
            seconds.append(time.perf_counter() - start)

    return TimedSession


def main(name: str, engine: str, seconds: str, *names: str) -> None:
    files, opening = list(map(Path, names)), list[float]()
    session_class = importlib.import_module(engine).InferenceSession
    onnxruntime.InferenceSession = timed_sessions(session_class, opening)
    package = importlib.import_module(name)

    start = time.perf_counter()
    read = {"magika": start_magika, "rapidocr": start_rapidocr}[name](package)
    read(files[0])
    first_answer = time.perf_counter() - start
    if not opening:
        sys.exit(f"{name} did not use onnxruntime.InferenceSession")

    answers, passes = list(map(read, files)), list[float]()
    while not passes or sum(passes) < float(seconds):
        start = time.perf_counter()
        for file in files:
            read(file)
        passes.append(time.perf_counter() - start)
    each = statistics.median(passes) / len(files)
    times = {"sessions": sum(opening), "first answer": first_answer, "each file": each}
    print(json.dumps({"answers": answers, "times": times}))


if __name__ == "__main__":
    main(*sys.argv[1:])
