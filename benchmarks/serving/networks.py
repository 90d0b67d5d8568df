"""The served models: classifiers with seeded weights and a dynamic batch."""

import itertools
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

# The widths of the layers. The small one times the server, and the large one adds 50 MB of weights
# to read in each run.
WIDTHS = {"small": (64, 128, 10), "large": (1024, 2048, 2048, 2048, 1024, 10)}


def write_network(name: str, path: Path) -> None:
    widths, random = WIDTHS[name], np.random.default_rng(0)
    weights, nodes, source = [], [], "x"
    for layer, (fan_in, fan_out) in enumerate(itertools.pairwise(widths)):
        matrix = random.normal(0, fan_in**-0.5, (fan_in, fan_out)).astype("float32")
        weights.append(onnx.numpy_helper.from_array(matrix, f"w{layer}"))
        nodes.append(f"p{layer} = MatMul({source}, w{layer})  h{layer} = Relu(p{layer})")
        source = f"h{layer}"
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 20]>
      g (float[n,{widths[0]}] x) => (float[n,{widths[-1]}] y) {{
        {" ".join(nodes)}  y = Softmax({source}) }}""")
    model.graph.initializer.extend(weights)
    onnx.save(model, path)
