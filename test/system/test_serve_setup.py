"""What the server does before it needs Ray: its settings, its refusals, and packing a library."""

import pickle
import shutil
import socket
import sys
import unittest
from pathlib import Path

import modelc
import numpy as np
from harness import DIGITS, layers
from modelc.serve.cluster import check_port_is_free
from modelc.serve.settings import Settings, parse_settings
from modelc.workers.shipping import ship_by_value
from serving import Serving

NEGATE = "g (float[n] x) => (y) { y = Neg(x) }"


class Command(Serving):
    def refusal(self, *arguments):
        command = (sys.executable, "-B", "-m", "modelc.serve", *arguments)
        return self.call(*command, status=1)

    def test_it_refuses_in_one_line(self):
        self.library(NEGATE)
        self.assertRegex(self.refusal("none.so"), r"^error: .*No such file.*none.so'\n$")
        self.assertEqual(
            self.refusal("m.so", "--replicas=0"), "error: replicas must be 1 or more, not 0\n"
        )
        # These tests' environment has no Ray.
        self.assertRegex(self.refusal("m.so"), r"^error: serving needs Ray.*'modelc\[ray\]'\n$")

    def test_a_port_in_use_is_refused_even_if_its_owner_would_share_it(self):
        with socket.create_server(("127.0.0.1", 0), reuse_port=True) as server:
            port = server.getsockname()[1]
            with self.assertRaisesRegex(OSError, f"cannot listen on 127.0.0.1:{port}"):
                check_port_is_free("127.0.0.1", port)


class Setting(Serving):
    def test_arguments_may_be_text_or_typed(self):
        expected = Settings(Path("a/b.so"), replicas=2, timeout=3.0, shared_weights=True)
        self.assertEqual((expected.model_name, expected.max_batch_size), ("b", 1))
        typed = {"library": "a/b.so", "replicas": 2, "timeout": 3, "shared_weights": True}
        self.assertEqual(parse_settings(typed), expected)
        self.assertEqual(parse_settings({key: str(x) for key, x in typed.items()}), expected)

    def test_wrong_arguments(self):
        self.assertRaisesRegex(ValueError, "'library' must give", parse_settings, {})
        for cause, arguments in {
            r"\['replica'\] are not among": {"replica": 2},
            "replicas must be of the type int, not '1.5'": {"replicas": 1.5},
            "shared_weights must be of the type bool": {"shared_weights": "maybe"},
            "timeout must be 0.001 or more, not nan": {"timeout": "nan"},
            "has a '/'": {"name": "a/b"},
        }.items():
            with self.assertRaisesRegex(ValueError, cause):
                parse_settings({"library": "m.so"} | arguments)

    def test_libraries_that_cannot_be_served(self):
        counter = "g (float[1] x, float[1] s) => (y, t) { y = Add(x, s)  t = Neg(y) }"
        with self.assertRaisesRegex(ValueError, "keeps state"):
            Settings(self.library(counter, "--state=s=t")).checked_interface()
        with self.assertRaisesRegex(ValueError, "'y' has a type that NumPy lacks"):
            narrowing = "g (float[n] x) => (y) { y = Cast<to = 16>(x) }"
            Settings(self.library(narrowing)).checked_interface()

    def test_shapes_that_rule_out_batching(self):
        for cause, (ports, nodes) in {
            "input 'x' .* not a dynamic dimension": ("float[1,2] x", "y = Neg(x)"),
            "input 's' .* not a dynamic dimension": ("float[n] x, float s", "y = Mul(x, s)"),
            r"\[1, 1\], whose first axis is not": ("float[n,2] x", "y = ReduceSum(x)"),
            r"\[m, n\], whose first axis is not": ("float[n,m] x", "y = Transpose(x)"),
            "depend on the data": ("float[n] x", "y = NonZero(x)"),
            "other axes grow": ("float[n,2] x", "y = Gemm<transB = 1>(x, x)"),
        }.items():
            with self.subTest(cause):
                library = self.library(f"g ({ports}) => (y) {{ {nodes} }}")
                self.assertEqual(Settings(library).checked_interface().outputs[0].name, "y")
                with self.assertRaisesRegex(ValueError, f"cannot batch requests: .*{cause}"):
                    Settings(library, max_batch_size=2).checked_interface()


class Shipping(Serving):
    def pack(self, library, shared_weights=False, most_bytes=1 << 28):
        shipment = ship_by_value(library, shared_weights=shared_weights, most_bytes=most_bytes)
        return pickle.loads(pickle.dumps(shipment))

    def test_a_shipment_needs_none_of_the_original_files(self):
        library = self.library(layers(), "--weights=external", name="out/m.so")
        inputs = {"x": np.ones((2, 32), "float32")}
        expected, shipment = modelc.load(library, 1).run(inputs), self.pack(library)
        shared = self.pack(library, shared_weights=True)
        self.assertEqual(list(shared.files), ["m.so"])
        self.check_tensors(shared.load(1).run(inputs), expected)
        shutil.rmtree(library.parent)
        self.check_tensors(shipment.load(1).run(inputs), expected)

    def test_a_library_that_it_needs_goes_with_it(self):
        self.modelc("compile", DIGITS)
        # Ships only what is both needed and beside it.
        for name in ("libc.so.6", "libother.so"):
            (self.folder / name).write_text(name)
        self.assertEqual(
            list(self.pack(self.folder / "digits.so").files), ["digits.so", "libc.so.6"]
        )

    def test_refusals(self):
        library = self.library(layers(), "--weights=external")
        with self.assertRaisesRegex(ValueError, "over the limit of 1000 bytes"):
            self.pack(library, most_bytes=1000)
        next(self.folder.glob("*.weights")).unlink()
        self.assertRaisesRegex(OSError, "needs the weights file m.*weights", self.pack, library)


if __name__ == "__main__":
    unittest.main()
