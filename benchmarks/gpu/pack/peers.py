"""The engines that modelc is timed beside. Each runs a network in float16, on the GPU's tensors."""

import ctypes as c
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import nn

from benchmarks.commands import CheckError
from benchmarks.gpu.pack import network_models, networks
from benchmarks.gpu.pack.build import fill_once
from benchmarks.gpu.pack.cases import Workplace
from benchmarks.gpu.pack.data_sets import read_data_sets
from benchmarks.gpu.pack.device import Array
from benchmarks.gpu.pack.timing import Engine
from benchmarks.gpu.pack.turns import Turns, locked

# PyTorch's default stream, as the driver names it.
LEGACY_STREAM = c.c_void_p(1)
TORCH_WARM_UP_RUNS = 3


@dataclass(frozen=True)
class Peer:
    # Returns the output, which may still be in the making.
    run: Callable[[], torch.Tensor]
    remark: str = ""

    @property
    def engine(self) -> Engine:
        return Engine(self.run, LEGACY_STREAM)

    def result(self) -> Array:
        array: Array = self.run().float().cpu().numpy()
        return array


def halved(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.half() if tensor.is_floating_point() else tensor


def fold_batch_norms(network: nn.Module) -> None:
    """As the exporters do. In these networks a norm is declared right after its convolution."""
    for parent in list(network.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, conv_name, nn.utils.fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())


class Peers:
    """Each method prepares the peers of one package."""

    def __init__(self, name: str, place: Workplace, turns: Turns) -> None:
        torch.set_grad_enabled(False)
        self.name, self.place, self.turns = name, place, turns
        data = read_data_sets(place.model_folder(name))[0]
        self.device = "cpu" if place.is_rehearsal else "cuda"
        self.inputs = [halved(torch.from_numpy(array)).to(self.device) for array in data.inputs]
        self.output = torch.zeros(data.outputs[0].shape, dtype=torch.half).to(self.device)

    def pytorch(self) -> dict[str, Peer]:
        """With the images' channels last, which is its fastest."""
        network, _ = networks.example(self.name)
        fold_batch_norms(network)
        network, inputs = network.half().to(self.device), self.inputs
        if inputs[0].dim() == 4:
            network = network.to(memory_format=torch.channels_last)
            inputs = [inputs[0].contiguous(memory_format=torch.channels_last)]
        eager = Peer(lambda: network(*inputs))
        torch.backends.cudnn.benchmark = True
        # cuDNN times its algorithms in the first run, which those of other jobs would disturb.
        with locked(Path(self.place.folder, "cudnn.lock")):
            eager.result()

        # Or each replay would start with a copy of the inputs, which no other engine pays for.
        for tensor in inputs:
            torch._dynamo.mark_static_address(tensor)
        compiled = torch.compile(network, mode="reduce-overhead")

        def replay() -> torch.Tensor:
            torch.compiler.cudagraph_mark_step_begin()
            return compiled(*inputs)

        try:
            for _ in range(TORCH_WARM_UP_RUNS):
                Peer(replay).result()
        except Exception as error:  # It needs Triton and a C compiler.
            print(error)
            return {"eager": Peer(eager.run, f"torch.compile failed: {type(error).__name__}")}
        counters = torch._dynamo.utils.counters
        is_whole = counters["stats"]["unique_graphs"] == 1 and not counters["graph_break"]
        is_graph = is_whole and not counters["inductor"]["cudagraph_skips"]
        remark = "" if is_graph else "torch.compile is not one CUDA graph"
        return {"eager": eager, "torch.compile": Peer(replay, remark)}

    def onnxruntime(self) -> dict[str, Peer]:
        import onnxruntime

        file = self._half_model()
        self.turns.wait_until_alone()  # Its first run times cuDNN's algorithms.
        try:
            return {"onnxruntime": self._session(onnxruntime, file, has_graph=True)}
        except Exception as error:  # A graph needs every node on the GPU.
            print(error)
            run = self._session(onnxruntime, file, has_graph=False).run
            return {"onnxruntime": Peer(run, "ONNX Runtime has no CUDA graph")}

    def tensorrt(self) -> dict[str, Peer]:
        """A strongly typed network, the only kind in TensorRT 11, replayed as a CUDA graph."""
        import tensorrt as trt  # type: ignore[import-not-found]

        file, logger = self._half_model(), trt.Logger(trt.Logger.WARNING)
        self.turns.wait_until_alone()  # The builder times its tactics.
        builder = trt.Builder(logger)
        flag = getattr(trt.NetworkDefinitionCreationFlag, "STRONGLY_TYPED", None)
        network = builder.create_network(0 if flag is None else 1 << int(flag))
        parser = trt.OnnxParser(network, logger)
        if not parser.parse_from_file(str(file)):
            raise CheckError(f"TensorRT cannot read the model: {parser.get_error(0)}")
        plan = builder.build_serialized_network(network, builder.create_builder_config())
        if plan is None:
            raise CheckError("TensorRT cannot build an engine")
        runtime = trt.Runtime(logger)
        engine = runtime.deserialize_cuda_engine(plan)
        context, graph = engine.create_execution_context(), torch.cuda.CUDAGraph()
        for port, tensor in self._ports(file):
            context.set_tensor_address(port.name, tensor.data_ptr())

        def enqueue() -> None:
            if not context.execute_async_v3(torch.cuda.current_stream().cuda_stream):
                raise CheckError("TensorRT cannot run its engine")

        def replay(_alive: object = (logger, runtime, engine, context)) -> torch.Tensor:
            graph.replay()
            return self.output

        enqueue()  # The first run does work that cannot be captured.
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            enqueue()
        return {"tensorrt": Peer(replay)}

    def _half_model(self) -> Path:
        """PyTorch's export of the network in float16."""

        def fill(folder: Path) -> None:
            network, inputs = networks.example(self.name)
            fold_batch_norms(network)
            inputs = {name: halved(tensor) for name, tensor in inputs.items()}
            network_models.write_model(self.name, network.half(), inputs, folder / "model.onnx")

        folder = self.place.model_folder(f"{self.name}_half")
        fill_once(folder, fill)
        return folder / "model.onnx"

    def _ports(self, file: Path) -> list[tuple[onnx.ValueInfoProto, torch.Tensor]]:
        """The output comes last."""
        graph = onnx.load(file, load_external_data=False).graph
        return list(zip([*graph.input, *graph.output], [*self.inputs, self.output], strict=True))

    def _session(self, onnxruntime: Any, file: Path, has_graph: bool) -> Peer:
        """Each run waits for the GPU, as ONNX Runtime does by default."""
        cuda = ("CUDAExecutionProvider", {"enable_cuda_graph": str(int(has_graph))})
        provider = ("CPUExecutionProvider", {}) if self.place.is_rehearsal else cuda
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(file, options, providers=[provider])
        if session.get_providers()[0] != provider[0]:
            raise CheckError("ONNX Runtime cannot start its CUDA provider")
        binding = session.io_binding()
        for port, tensor in self._ports(file):
            bind = binding.bind_output if tensor is self.output else binding.bind_input
            dtype = onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
            bind(port.name, self.device, 0, dtype.type, list(tensor.shape), tensor.data_ptr())

        def run() -> torch.Tensor:
            session.run_with_iobinding(binding)
            return self.output

        run()
        return Peer(run)
