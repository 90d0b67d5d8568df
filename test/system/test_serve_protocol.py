"""The server's routes and messages, on real libraries but without Ray."""

import asyncio
import gzip
import json
import struct
import unittest
import zlib
from unittest import mock

import modelc
import numpy as np
import onnx.parser
from modelc.serve.batching import Batcher
from modelc.serve.routes import Routes
from modelc.workers.interface import read_interface
from serving import LOOKUP, Serving

LIMIT = 4096
INFER = "/v2/models/m/infer"
JSON_LENGTH = "inference-header-content-length"
X = {"name": "x", "datatype": "FP32", "shape": [2, 2], "data": [1, 2.5, 3, 4]}
INDEX = {"name": "index", "datatype": "INT64", "shape": [2], "data": [0, 3]}
WORD = {"name": "word", "datatype": "BYTES", "shape": [2], "data": ["naïve", ""]}
Y = {"name": "y", "datatype": "FP32", "shape": [2, 2], "data": [1, 3.5, 33, 35]}
ECHO = WORD | {"name": "echo"}
GOOD = {"inputs": [X, INDEX, WORD]}
TYPES = {
    "bool": "BOOL",
    "float16": "FP16",
    "float32": "FP32",
    "float64": "FP64",
    **{name: name.upper() for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")},
}


def in_binary(tensor, size):
    described = {key: value for key, value in tensor.items() if key != "data"}
    return described | {"parameters": {"binary_data_size": size}}


def strings(*texts):
    return b"".join(struct.pack("<I", len(text)) + text for text in texts)


class Client(Serving):
    def serve(self, model):
        library = self.library(model)
        interface = read_interface(library)
        batcher = Batcher(modelc.load(library, 1), interface, 1)

        async def run(inputs):
            return batcher.run([inputs])[0]

        self.routes = Routes("m", interface, LIMIT, run)

    def send(self, method, path, body=b"", headers=None):
        self.bytes_read = 0

        async def chunks():
            for start in range(0, len(body), 100):
                self.bytes_read += 100
                yield body[start : start + 100]

        return asyncio.run(self.routes.answer(method, path, headers or {}, chunks()))

    def infer(self, request, binary=b""):
        text = json.dumps(request).encode()
        return self.send("POST", INFER, text + binary, {JSON_LENGTH: str(len(text))})

    def parts(self, reply):
        """The JSON of a success, and the binary data after it."""
        self.assertEqual(reply.status, 200, reply.body)
        length = int(reply.headers.get(JSON_LENGTH, len(reply.body)))
        return json.loads(reply.body[:length]), reply.body[length:]

    def get(self, path):
        return self.parts(self.send("GET", path))[0]

    def check_refused(self, reply, cause, status=400):
        self.assertEqual(reply.status, status, reply.body)
        self.assertIn(cause, json.loads(reply.body)["error"])


class Metadata(Client):
    def test_health_and_metadata(self):
        self.serve(LOOKUP)
        self.assertEqual(self.get("/v2/health/live"), {"live": True})
        self.assertTrue(self.get("/v2/health/ready")["ready"])
        self.assertEqual(self.get("/v2/")["extensions"], ["binary_tensor_data"])
        for model in ("/v2/models/m", "/v2/models/m/versions/1"):
            self.assertEqual(self.get(f"{model}/ready"), {"name": "m", "ready": True})
            self.assertEqual(
                self.get(model)["outputs"],
                [
                    {"name": "y", "datatype": "FP32", "shape": [-1, 2]},
                    {"name": "echo", "datatype": "BYTES", "shape": [-1]},
                ],
            )

    def test_other_routes(self):
        self.serve(LOOKUP)
        for path, cause in {
            "/v2/models/other/ready": "no model 'other'; this server has 'm'",
            "/v2/models/infer": "no model 'infer'",
            "/v2/models": "lacks the model's name",
            "/v2/models/m/versions/2/ready": "no version '2'",
            "/v2/models/m/config": "no route /v2/models/m/config",
            "/": "no route /",
        }.items():
            self.check_refused(self.send("GET", path), cause, 404)
        self.check_refused(self.send("GET", INFER), "takes POST, not GET", 405)
        self.check_refused(self.send("POST", "/v2"), "takes GET, not POST", 405)
        self.assertEqual(self.send("PUT", "/v2").headers["allow"], "GET, HEAD")
        self.assertEqual(self.send("HEAD", "/v2/health/ready").status, 200)

    def test_a_zipmap_has_its_labels(self):
        self.serve(
            onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 20, "ai.onnx.ml" : 3]>
              g (float[n,2] x) => (y) {
                y = ai.onnx.ml.ZipMap<classlabels_strings = ["no", "yes"]>(x) }""")
        )
        self.assertEqual(self.get("/v2/models/m")["outputs"][0]["labels"], ["no", "yes"])


class Inference(Client):
    def test_json_may_be_flat_or_nested(self):
        self.serve(LOOKUP)
        expected = {"model_name": "m", "model_version": "1", "id": "7", "outputs": [Y, ECHO]}
        for x in (X, X | {"data": [[1, 2.5], [3, 4]]}):
            body = json.dumps({"id": "7", "inputs": [WORD, x, INDEX]}).encode()
            self.assertEqual(self.parts(self.send("POST", INFER, body)), (expected, b""))

    def test_binary_data_follow_in_the_order_of_the_json(self):
        self.serve(LOOKUP)
        words, x = strings(b"\xff\xfe", b""), struct.pack("<4f", *X["data"])
        request = {
            "inputs": [in_binary(WORD, len(words)), INDEX, in_binary(X, 16)],
            "outputs": [{"name": "echo"}, {"name": "y"}],
            "parameters": {"binary_data_output": True},
        }
        response, binary = self.parts(self.infer(request, words + x))
        self.assertEqual(response["outputs"], [in_binary(ECHO, 10), in_binary(Y, 16)])
        self.assertEqual(binary, words + struct.pack("<4f", *Y["data"]))

        request["outputs"] = [{"name": "y", "parameters": {"binary_data": False}}]
        response, binary = self.parts(self.infer(request, words + x))
        self.assertEqual((response["outputs"], binary), ([Y], b""))
        request["outputs"][0]["name"] = "echo"
        self.check_refused(self.infer(request, words + x), "ask for it as binary data")

    def test_every_type_keeps_its_extremes(self):
        onnx_names = {"float32": "float", "float64": "double"}
        ports = ", ".join(f"{onnx_names.get(name, name)}[2] {name}_in" for name in TYPES)
        nodes = " ".join(f"{name}_out = Identity({name}_in)" for name in TYPES)
        self.serve(f"g ({ports}) => ({', '.join(f'{name}_out' for name in TYPES)}) {{ {nodes} }}")
        tensors, arrays = [], []
        for name, datatype in TYPES.items():
            limits = name != "bool" and (np.finfo if "float" in name else np.iinfo)(name)
            arrays.append(np.array([limits.min, limits.max] if limits else [False, True], name))
            data = arrays[-1].tolist()
            tensors.append({"name": f"{name}_in", "datatype": datatype, "shape": [2], "data": data})
        raw = b"".join(array.tobytes() for array in arrays)
        request = {"inputs": tensors, "parameters": {"binary_data_output": True}}
        self.assertEqual(self.parts(self.infer(request))[1], raw)
        request = {"inputs": [in_binary(t, a.nbytes) for t, a in zip(tensors, arrays, strict=True)]}
        self.assertEqual(
            self.parts(self.infer(request, raw))[0]["outputs"],
            [tensor | {"name": tensor["name"].replace("_in", "_out")} for tensor in tensors],
        )
        self.check_refused(self.infer(request, b"\2" + raw[1:]), "neither 0 nor 1")

    def test_scalars_and_empty_tensors(self):
        self.serve("g (float s, float[a,b,c,d] x) => (t, y) { t = Neg(s)  y = Neg(x) }")
        s = {"name": "s", "datatype": "FP32", "shape": [], "data": [2]}
        x = {"name": "x", "datatype": "FP32", "shape": [0, 3, 1, 1], "data": []}
        outputs = self.parts(self.infer({"inputs": [s, x]}))[0]["outputs"]
        self.assertEqual(outputs, [s | {"name": "t", "data": [-2]}, x | {"name": "y"}])
        vast = x | {"shape": [0] + [2**31 - 1] * 3}
        self.check_refused(self.infer({"inputs": [s, vast]}), "which is too large")

    def test_compressed_bodies(self):
        self.serve(LOOKUP)
        for encoding, compress in (("gzip", gzip.compress), ("deflate", zlib.compress)):
            body, headers = compress(json.dumps(GOOD).encode()), {"content-encoding": encoding}
            response = self.parts(self.send("POST", INFER, body, headers))[0]
            self.assertEqual(response["outputs"], [Y, ECHO])
            self.check_refused(self.send("POST", INFER, body[:-3], headers), "not one whole")
            self.check_refused(self.send("POST", INFER, b"{ }", headers), f"not valid {encoding}")
            large = compress(b" " * (LIMIT + 1))
            self.check_refused(self.send("POST", INFER, large, headers), "decompressed", 413)
        self.check_refused(self.send("POST", INFER, b"", {"content-encoding": "br"}), "'br'", 415)


class Refusals(Client):
    def setUp(self):
        super().setUp()
        self.serve(LOOKUP)

    def test_malformed_messages(self):
        for body in (b"", b"{", b"\xff", b"[" * LIMIT):
            self.check_refused(self.send("POST", INFER, body), "not valid JSON")
        for length, cause in (("x", "number of bytes"), ("-1", "number of"), ("3", "has 2 bytes")):
            self.check_refused(self.send("POST", INFER, b"{}", {JSON_LENGTH: length}), cause)
        for cause, request in {
            "must be a JSON object": [],
            "lacks 'inputs'": {},
            "'inputs' of the request must be an array": {"inputs": {}},
            "each input must be a JSON object": {"inputs": [1]},
            "an input lacks 'name'": {"inputs": [{}]},
            "lacks the inputs ['word']": {"inputs": [X, INDEX]},
            "input 'x' twice": {"inputs": [X, X]},
            "no input 'z'; it has ['x', 'index', 'word']": {"inputs": [X | {"name": "z"}]},
            "no output 'z'": GOOD | {"outputs": [{"name": "z"}]},
            "'id' of the request must be a string": GOOD | {"id": 1},
            "'sequence_id' of the request is not": GOOD | {"parameters": {"sequence_id": 1}},
            "'classification' of output 'y' is not": GOOD
            | {"outputs": [{"name": "y", "parameters": {"classification": 2}}]},
        }.items():
            with self.subTest(cause):
                self.check_refused(self.infer(request), cause)

    def test_wrong_tensors(self):
        for cause, tensor in [
            ("datatype FP64, but the model takes FP32", X | {"datatype": "FP64"}),
            ("shape [1, 4], but the model takes [n, 2]", X | {"shape": [1, 4]}),
            ("shape [4], but the model takes [n, 2]", X | {"shape": [4]}),
            ("must hold integers from 0", X | {"shape": [-1, 2]}),
            ("must hold integers from 0", X | {"shape": [2.0, 2]}),
            ("must hold integers from 0", X | {"shape": [2**31, 2]}),
            ("shape [2, 2], but data of [3]", X | {"data": [1, 2, 3]}),
            ("shape [2, 2], but data of [2]", X | {"data": [[1, 2, 3], [4]]}),
            ("input 'x' lacks 'data'", X | {"data": None}),
            ("element 1 of input 'x' is not a value of FP32", X | {"data": [1, "2", 3, 4]}),
            ("element 3 of input 'x'", X | {"data": [1, 2, 3, None]}),
            ("a value that FP32 cannot hold", X | {"data": [1e39, 2, 3, 4]}),
            ("a value that FP32 cannot hold", X | {"data": [10**400, 2, 3, 4]}),
            ("element 0 of input 'index'", INDEX | {"data": [0.5, 1]}),
            ("element 0 of input 'index'", INDEX | {"data": [True, 1]}),
            ("a value that INT64 cannot hold", INDEX | {"data": [2**63, 1]}),
            ("element 1 of input 'word'", WORD | {"data": ["a", 1]}),
            ("has a NUL character", WORD | {"data": ["a\0", "b"]}),
            ("input 'index'", INDEX | {"shape": [3], "data": [0, 1, 2]}),
            ("out of range", INDEX | {"data": [0, 4]}),
        ]:
            inputs = [tensor if each["name"] == tensor["name"] else each for each in GOOD["inputs"]]
            with self.subTest(cause):
                self.check_refused(self.infer({"inputs": inputs}), cause)

    def test_wrong_binary_data(self):
        for cause, size, binary in [
            ("has 12 bytes, but FP32 of the shape [2, 2] takes 16", 12, bytes(12)),
            ("the body has 15 bytes left", 16, bytes(15)),
            ("'binary_data_size' of -1", -1, bytes(16)),
            ("4 bytes that belong to no input", 16, bytes(20)),
        ]:
            request = {"inputs": [in_binary(X, size), INDEX, WORD]}
            self.check_refused(self.infer(request, binary), cause)
        request = {"inputs": [X | in_binary(X, 16), INDEX, WORD]}
        self.check_refused(self.infer(request, bytes(16)), "both 'data' and")
        for words in (strings(b"a"), strings(b"a", b"b", b"c"), strings(b"a", b"bc")[:-1]):
            request = {"inputs": [X, INDEX, in_binary(WORD, len(words))]}
            self.check_refused(self.infer(request, words), "are not 2 strings")

    def test_a_body_that_stalls(self):
        async def chunks():
            yield b"{"
            await asyncio.sleep(60)

        with mock.patch("modelc.serve.body.STALL_SECONDS", 0.05):
            reply = asyncio.run(self.routes.answer("POST", INFER, {}, chunks()))
        self.check_refused(reply, "no more of the body", 408)

    def test_the_limit_on_a_body(self):
        body = json.dumps(GOOD).encode().ljust(LIMIT)
        self.assertEqual(self.send("POST", INFER, body).status, 200)
        declared = {"content-length": str(LIMIT + 1)}
        self.check_refused(self.send("POST", INFER, body + b" ", declared), "limit of 4096", 413)
        self.assertEqual(self.bytes_read, 0)
        self.check_refused(self.send("POST", INFER, body * 10), "limit of 4096", 413)
        self.assertEqual(self.bytes_read, 4100)
        request = {"inputs": [X, INDEX, WORD | {"data": ["a" * 3000, ""]}]}
        self.check_refused(self.infer(request), "padded to the longest", 413)


if __name__ == "__main__":
    unittest.main()
