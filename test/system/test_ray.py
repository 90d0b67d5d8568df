"""Serving and batch scoring on real Ray clusters on this machine, with NVIDIA's client."""

import ipaddress
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import tritonclient.http as triton
from harness import DIGITS, layers
from modelc.batch import Predictor, score, ship
from modelc.serve import cluster
from serving import LOOKUP, RUNNING_SUM, Serving, lookup_inputs, lookup_outputs
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

PATIENCE_SECONDS = 300
CLIENTS = 32
MODELC_SERVE = (sys.executable, "-B", "-m", "modelc.serve")
RAY_SERVE = Path(sys.executable).with_name("serve")


def setUpModule():
    # Ray writes a token into the home folder, and leaves its logs behind.
    folder = unittest.enterModuleContext(tempfile.TemporaryDirectory(prefix="ray", dir="/tmp"))
    os.environ |= {"HOME": folder, "RAY_TMPDIR": folder}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    ours = [process.as_dict(["net_connections"]) for process in psutil.Process().children(True)]
    return any(each.laddr.port == port for found in ours for each in found["net_connections"] or [])


def infer(client, inputs, *, model="m", binary=True, **options):
    tensors = [
        triton.InferInput(name, list(x.shape), np_to_triton_dtype(x.dtype)).set_data_from_numpy(
            x, binary
        )
        for name, x in inputs.items()
    ]
    return client.infer(model, tensors, **options)


def looked_up(result):
    echo = [text.decode() if isinstance(text, bytes) else text for text in result.as_numpy("echo")]
    return {"y": result.as_numpy("y"), "echo": np.array(echo, object)}


def replicas_under(pid):
    replicas = []
    for process in psutil.Process(pid).children(recursive=True):
        title = process.as_dict(["cmdline"])["cmdline"] or [""]
        if title[0].startswith("ray::ServeReplica"):
            replicas.append(process)
    return replicas


class WithServer(Serving):
    def setUp(self):
        super().setUp()
        self.port, self.log = free_port(), self.folder / "server.log"
        self.log.touch()

    def wait_until(self, condition, what):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            self.assertLess(time.monotonic(), deadline, f"{what}\n{self.log.read_text()}")
            time.sleep(0.1)

    def serve(self, *arguments):
        command = [*MODELC_SERVE, f"--port={self.port}", *arguments]
        with self.log.open("w") as log:
            self.server = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        self.addCleanup(self.server.wait, PATIENCE_SECONDS)
        self.addCleanup(self.server.terminate)

        def is_ready():
            self.assertIsNone(self.server.poll(), self.log.read_text())
            return "Serving http://127.0.0.1:" in self.log.read_text()

        self.wait_until(is_ready, "the server did not start")

    def stop(self, number=signal.SIGTERM):
        self.server.send_signal(number)
        self.assertEqual(self.server.wait(PATIENCE_SECONDS), 0, self.log.read_text())

    def client(self, prefix=""):
        url = f"127.0.0.1:{self.port}{prefix}"
        return triton.InferenceServerClient(url, network_timeout=PATIENCE_SECONDS)


class LocalRay(WithServer):
    def test_tritonclient_gets_right_answers_and_clear_refusals(self):
        self.serve(self.library(LOOKUP), "--max-batch-size=8", "--max-body-bytes=100000")
        client, inputs = self.enterContext(self.client()), lookup_inputs(5, rows=3)
        self.assertTrue(client.is_server_live() and client.is_server_ready())
        self.assertTrue(client.is_model_ready("m") and client.is_model_ready("m", "1"))
        self.assertFalse(client.is_model_ready("other"))
        self.assertIn("binary_tensor_data", client.get_server_metadata()["extensions"])
        word = {"name": "word", "datatype": "BYTES", "shape": [-1]}
        self.assertEqual(client.get_model_metadata("m")["inputs"][2], word)

        for status, cause, wrong in [
            ("400", "but the model takes [n, 2]", {"x": np.ones((3, 3), "float32")}),
            ("400", "but the model takes FP32", {"x": np.ones((3, 2))}),
            ("400", "out of range", {"index": np.array([0, 1, 4])}),
            ("413", "limit of 100000 bytes", {"x": np.ones((1 << 20, 2), "float32")}),
        ]:
            with self.assertRaises(InferenceServerException) as refusal:
                infer(client, inputs | wrong)
            self.assertEqual(refusal.exception.status(), status)
            self.assertIn(cause, refusal.exception.message())

        mixed = [triton.InferRequestedOutput("echo", False), triton.InferRequestedOutput("y")]
        for options in (
            {},
            {"binary": False, "outputs": mixed},
            {"model_version": "1", "request_compression_algorithm": "gzip"},
            {"request_compression_algorithm": "deflate"},
        ):
            result = infer(client, inputs, **options)
            self.check_tensors(looked_up(result), lookup_outputs(inputs))
        large = lookup_inputs(1, rows=1000)
        self.check_tensors(looked_up(infer(client, large)), lookup_outputs(large))

        processes = psutil.Process(self.server.pid).children(recursive=True)
        self.check_ports(processes)
        second = (*MODELC_SERVE, "m.so", f"--port={self.port}")
        self.assertIn("cannot listen on", self.call(*second, status=1))
        self.stop()
        self.assertEqual(psutil.wait_procs(processes, PATIENCE_SECONDS)[1], [])

    def check_ports(self, processes):
        for process in processes:
            found = process.as_dict(["cmdline", "net_connections"])
            self.assertNotIn("dashboard/dashboard.py", " ".join(found["cmdline"] or []))
            for connection in found["net_connections"] or []:
                address = ipaddress.ip_address(connection.laddr.ip.removeprefix("::ffff:"))
                self.assertTrue(address.is_loopback, found)

    def test_requests_are_batched_until_their_rows_affect_each_other(self):
        self.serve(
            self.library(RUNNING_SUM, name="modèle #1.so"),
            "--max-batch-size=4",
            "--batch-wait-ms=5000",
        )

        def ask(tag):
            x = np.full((1, 2), tag, "float32")
            with self.client() as client:
                np.testing.assert_array_equal(
                    infer(client, {"x": x}, model="modèle #1").as_numpy("y"), x
                )

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(ask, range(1, 9)))
        self.wait_until(lambda: "Batching is now off" in self.log.read_text(), "none was batched")

    def test_no_answer_is_wrong_under_load_when_a_replica_is_killed(self):
        self.serve(self.library(LOOKUP), "--replicas=2", "--max-batch-size=16", "--batch-wait-ms=2")
        victim, survivor = replicas_under(self.server.pid)
        answered, lost, done = [], [], threading.Event()

        def ask(client, tag):
            inputs, is_bad = lookup_inputs(tag, rows=1 + tag % 3), tag % 7 == 0
            if is_bad:
                inputs["index"][0] = 4
            try:
                result = infer(client, inputs, request_id=str(tag))
            except InferenceServerException as error:
                if int(error.status()) >= 500:
                    lost.append(tag)
                else:
                    self.assertTrue(is_bad and "out of range" in error.message(), error)
                return
            self.assertFalse(is_bad)
            self.assertEqual(result.get_response()["id"], str(tag))
            self.check_tensors(looked_up(result), lookup_outputs(inputs))
            answered.append(tag)

        def keep_asking(tag):
            with self.client() as client:
                while not done.is_set():
                    ask(client, tag)
                    tag += CLIENTS

        def wait_for_answers(count):
            goal = len(answered) + count
            self.wait_until(lambda: len(answered) >= goal, "the clients have stalled")

        def has_two_replicas():
            replicas = replicas_under(self.server.pid)
            return len(replicas) == 2 and victim not in replicas

        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(keep_asking, tag) for tag in range(CLIENTS)]
            try:
                wait_for_answers(1000)
                self.assertEqual(lost, [])
                victim.kill()
                self.wait_until(has_two_replicas, "the replica was not replaced")
                wait_for_answers(1000)
                # Now only a replacement can answer.
                survivor.kill()
                wait_for_answers(2 * CLIENTS)
            finally:
                done.set()
                for client in clients:
                    client.result()
        print(f"{len(answered)} right answers; {len(lost)} requests lost with the two replicas")
        # Each client had at most one request in each replica that was killed.
        self.assertLessEqual(len(lost), 2 * CLIENTS)
        self.assertNotIn("Batching is now off", self.log.read_text())


class TwoNodes(WithServer):
    """The head has no CPUs, so all work is done on the other node."""

    @classmethod
    def setUpClass(cls):
        cluster.configure_ray(loopback=True)
        import ray
        from ray.cluster_utils import Cluster

        cls.ray = ray
        with cluster.without_api_server():
            cls.nodes = Cluster(True, head_node_args={"num_cpus": 0, "include_dashboard": False})
        cls.addClassCleanup(cls.nodes.shutdown)
        cls.nodes.add_node(num_cpus=3)
        ray.init(cls.nodes.address)
        cls.addClassCleanup(ray.shutdown)
        ray.data.DataContext.get_current().enable_progress_bars = False

    def network(self):
        """A library with a weights file, in a folder of its own, and ONNX Runtime's session."""
        library = self.library(layers(), "--weights=external", name="out/m.so")
        return library, onnxruntime.InferenceSession(self.folder / "m.onnx")

    def dataset(self, table):
        (folder := self.folder / "rows").mkdir()
        for start in range(0, len(table), 700):
            pq.write_table(table.slice(start, 700), folder / f"{start}.parquet")
        return self.ray.data.read_parquet(folder)

    def written(self, dataset):
        dataset.write_parquet(self.folder / "scores")
        return pq.read_table(self.folder / "scores").sort_by("id")

    def check_network(self, session, prefix=""):
        x = np.random.default_rng(0).normal(size=(5, 32)).astype("float32")
        with self.client(prefix) as client:
            y = infer(client, {"x": x}).as_numpy("y")
        np.testing.assert_allclose(y, session.run(None, {"x": x})[0], rtol=1e-4)

    def test_scoring_a_table_with_strings(self):
        inputs = lookup_inputs(0, rows=2000)
        table = pa.table(
            {
                "id": np.arange(2000),
                "x": inputs["x"].tolist(),
                "index": inputs["index"].astype("int16"),
                "word": pa.array(inputs["word"]).dictionary_encode(),
                "account": [None, 2**62 + 1] * 1000,
            }
        )
        library = self.library(LOOKUP, name="out/m.so")
        pool = self.ray.data.ActorPoolStrategy(size=2)
        scores = score(self.dataset(table), library, batch_size=300, compute=pool)
        shutil.rmtree(library.parent)
        result, expected = self.written(scores).to_pydict(), lookup_outputs(inputs)
        self.assertEqual(result, table.to_pydict() | {k: x.tolist() for k, x in expected.items()})

    def test_scoring_tensors_with_a_weights_file(self):
        self.assertEqual(sum(node["Alive"] for node in self.ray.nodes()), 2)
        library, session = self.network()
        x = np.random.default_rng(0).normal(size=(2000, 32)).astype("float32")
        dataset = self.dataset(pa.table({"id": np.arange(2000), "x": list(x)}))
        scores = dataset.map_batches(Predictor, fn_constructor_args=[ship(library)], batch_size=256)
        shutil.rmtree(library.parent)
        y = self.written(scores).column("y").to_pylist()
        np.testing.assert_allclose(y, session.run(None, {"x": x})[0], rtol=1e-4)

    def test_scoring_rays_tensor_type_with_a_model_for_one_row(self):
        images = np.random.default_rng(0).random((20, 1, 8, 8), "float32")
        self.modelc("compile", DIGITS)
        rows = self.ray.data.from_items([{"id": i, "image": x} for i, x in enumerate(images)])
        result = self.written(score(rows, self.folder / "digits.so", keep=["id"], threads=3))
        session = onnxruntime.InferenceSession(DIGITS)
        expected = [session.run(None, {"image": image[None]})[0][0] for image in images]
        self.assertEqual(result.column_names, ["id", "probabilities"])
        np.testing.assert_allclose(result["probabilities"].to_pylist(), expected, rtol=1e-4)

    def test_joining_ships_the_files_and_leaves_the_cluster_as_it_was(self):
        library, session = self.network()
        address = f"--address={self.nodes.address}"
        self.serve(library, address, "--route-prefix=/team")
        other = (*MODELC_SERVE, library, address)
        self.assertIn("already listens on", self.call(*other, f"--port={free_port()}", status=1))
        self.assertIn("another --name", self.call(*other, f"--port={self.port}", status=1))
        self.check_network(session, "/team")

        shutil.rmtree(library.parent)
        [victim] = replicas_under(os.getpid())
        victim.kill()
        self.wait_until(lambda: set(replicas_under(os.getpid())) - {victim}, "it was not replaced")
        self.check_network(session, "/team")
        self.stop(signal.SIGHUP)
        self.wait_until(lambda: not is_listening(self.port), "Serve is still running")

    def test_the_builder_for_serve_run(self):
        from ray import serve

        library, session = self.network()
        command = (RAY_SERVE, "run", f"--address={self.nodes.address}")
        builder, arguments = (
            "modelc.serve.app:build",
            {"library": str(library), "max_batch_size": 4},
        )
        config = {
            "http_options": {"host": "127.0.0.1", "port": self.port},
            "applications": [{"import_path": builder, "args": arguments}],
        }
        (self.folder / "config.yaml").write_text(json.dumps(config))
        self.addCleanup(serve.shutdown)
        self.call(*command, "--non-blocking", "config.yaml")
        self.wait_until(
            lambda: serve.status().applications["default"].status == "RUNNING", "it did not deploy"
        )
        self.check_network(session)

        words = [f"{name}={value}" for name, value in arguments.items()]
        second = ("--non-blocking", "--name=second", "--route-prefix=/second", builder, *words)
        self.call(*command, *second)
        self.check_network(session, "/second")


if __name__ == "__main__":
    unittest.main()
