"""modelc.InferenceSession, as ONNX Runtime's callers use it, with the spellings of its 1.32."""

import contextlib
import os
import pickle
import signal
import threading
import time
import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import onnx
from harness import layers, parse
from numpy.testing import assert_array_equal
from python_harness import Foreign, PythonWorkplace, modelc

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
TWO = "g (float[n,2] x, int64 k) => (y, j) { y = Neg(x)  j = Neg(k) }"
FEED = {"x": [[1, 2]], "k": 3}
COUNT = """g (int64 trips) => (y) <float zero = {0}, float one = {1}> {
  y = Loop(trips, "", zero) <body = body (int64 i, bool c, float n) => (bool d, float m) {
    d = Identity(c)  m = Add(n, one) }> }"""
# Large enough to be shared among threads.
SQUARE = "g (float[512,512] x) => (y) { y = MatMul(x, x) }"


def session_of(graph, *arguments, **options):
    model = parse(graph)
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    return modelc.InferenceSession(model.SerializeToString(), *arguments, **options)


def described(node_args):
    return [(arg.name, arg.type, arg.shape) for arg in node_args]


def thread_ids():
    return {path.name for path in Path("/proc/self/task").iterdir()}


class Creating(PythonWorkplace):
    def test_from_a_path_or_bytes_or_a_library(self):
        path = self.save(parse(TWO))
        library = modelc.compile(path, self.folder / "m.so")
        for source in (path, str(path), path.read_bytes(), library):
            self.assertEqual(modelc.InferenceSession(source).run(["j"], FEED), [-3])

    def test_what_cannot_be_opened(self):
        counter = self.save(parse("g (float[1] s) => (y, t) { t = Neg(s)  y = Abs(s) }"))
        library = modelc.compile(counter, self.folder / "m.so", state="s=t")
        for source, options, error, message in (
            (self.folder / "absent.onnx", {}, FileNotFoundError, "absent.onnx"),
            (b"junk", {}, modelc.CompileError, "^the model's bytes.* not an ONNX model"),
            (
                self.save_with_data(layers(), "d.onnx").read_bytes(),
                {},
                modelc.CompileError,
                "its path",
            ),
            (counter, {"seed": -1}, ValueError, "seed must be"),
            (3, {}, TypeError, "int"),
            (library, {}, ValueError, "keeps no state"),
            (library, {"compile_options": {"cpu": "native"}}, ValueError, "compiled already"),
            (counter, {"providers": [3]}, ValueError, "a provider is a name"),
            (counter, {"providers": [CPU], "provider_options": []}, ValueError, "same length"),
        ):
            with self.subTest(message), self.assertRaisesRegex(error, message):
                modelc.InferenceSession(source, **options)

    def test_providers_for_other_hardware_are_passed_over(self):
        for providers, options in (
            (None, None),
            ([(CPU, {"arena_extend_strategy": "kSameAsRequested"})], None),
            (["AzureExecutionProvider", CPU, CUDA], [{}, {}, {}]),
        ):
            session = session_of(TWO, None, providers, options, disabled_optimizers=["a"])
            self.assertEqual(session.get_providers(), [CPU])
            self.assertEqual(session.get_provider_options(), {CPU: {}})

    def test_without_the_gpu_it_takes_the_cpu_unless_told_not_to(self):
        absent = [(CUDA, {"device_id": 99})]
        with self.assertWarnsRegex(RuntimeWarning, "using the CPU .* no GPU 99"):
            session = session_of(TWO, providers=absent)
        self.assertEqual(session.get_providers(), [CPU])
        session.disable_fallback()
        self.assertRaisesRegex(modelc.ModelError, "no GPU 99", session.set_providers, absent)
        self.assertEqual(session.run(["j"], FEED), [-3])

    def test_what_is_asked_for_in_vain_is_a_warning(self):
        library = modelc.compile(self.save(parse(TWO)), self.folder / "m.so")
        for options, message in (
            ({"precision": "bf16"}, "'precision' is ignored"),
            ({"providers": [CUDA]}, "not compiled for CUDA"),
        ):
            with self.assertWarnsRegex(RuntimeWarning, message) as caught:
                modelc.InferenceSession(library, **options)
            self.assertEqual(caught.filename, __file__)
        with self.assertRaisesRegex(ValueError, "not compiled for CUDA"):
            modelc.InferenceSession(library, providers=[CUDA], enable_fallback=False)

    def test_callers_may_treat_its_parts_as_their_own(self):
        session = session_of(TWO)
        session._inputs = session._pool = session._open = None
        session.get_inputs()[0].shape[0] = 1
        self.assertEqual(
            {arg: arg.shape for arg in session.get_inputs()}[session.get_inputs()[0]], ["n", 2]
        )
        self.assertEqual(session.run(["j"], FEED), [-3])
        self.assertRaisesRegex(TypeError, "cannot be pickled", pickle.dumps, session)

    def test_session_options_give_the_threads(self):
        own = modelc.SessionOptions()
        own.intra_op_num_threads, own.log_severity_level = 3, 4
        for options, workers in ((own, 2), (SimpleNamespace(intra_op_num_threads=1), 0)):
            session = session_of(SQUARE, options)
            before = thread_ids()
            session.run(None, {"x": np.ones((512, 512), "float32")})
            self.assertEqual(len(thread_ids() - before), workers)
            self.assertIs(session.get_session_options(), options)

    def test_options_reach_the_compiler(self):
        options = modelc.SessionOptions()
        options.add_free_dimension_override_by_name("n", 5)
        graph = "g (float[n,m] x, float[1] w) => (y) <float[1] w = {2}> { y = Mul(x, w) }"
        session = session_of(graph, options, compile_options={"dim": "m=1", "keep_input": "w"})
        self.assertEqual([arg.shape for arg in session.get_inputs()], [[5, 1], [1]])
        assert_array_equal(session.run(None, {"x": [[1]] * 5, "w": [7]})[0], [[7]] * 5)

    def test_axes_of_one_name_may_be_let_differ(self):
        graph, x = "g (float[n,n] x) => (float[n,n] y) { y = Transpose(x) }", np.eye(2, 3, 1, "f")
        self.assertRaisesRegex(
            modelc.ModelError, "makes n 2", session_of(graph).run, None, {"x": x}
        )
        session = session_of(graph, compile_options={"split_dim": "n"})
        assert_array_equal(session.run(None, {"x": x})[0], x.T, strict=True)
        self.load(parse(graph), split_dim="n")
        self.assertIn("y: ok", self.modelc("verify", "m.so", "--model=m.onnx", "--shape=x=2x3"))


class Describing(PythonWorkplace):
    def test_ports(self):
        model = parse("""g (float[n,?] x, double d, bool[1] b, bfloat16[1] h, string[?,1] s)
          => (y, twice, t) { y = Neg(x)  twice = Concat<axis=0>(x, x)  t = Identity(s) }""")
        model.graph.input[4].name = model.graph.node[2].input[0] = "0 é"
        session = modelc.InferenceSession(model.SerializeToString())
        self.assertEqual(
            described(session.get_inputs() + session.get_outputs()),
            [
                ("x", "tensor(float)", ["n", None]),
                ("d", "tensor(double)", []),
                ("b", "tensor(bool)", [1]),
                ("h", "tensor(bfloat16)", [1]),
                ("0 é", "tensor(string)", [None, 1]),
                ("y", "tensor(float)", ["n", None]),
                ("twice", "tensor(float)", [None, None]),
                ("t", "tensor(string)", [None, 1]),
            ],
        )

    def test_metadata(self):
        model = layers()
        model.producer_name, model.domain, model.model_version = "maker", "org.example", 3
        model.doc_string, model.graph.doc_string = "A model.", "A graph."
        onnx.helper.set_model_props(model, {"character": "a\nb"})
        self.assertEqual(
            vars(modelc.InferenceSession(self.save(model)).get_modelmeta()),
            {
                "producer_name": "maker",
                "graph_name": "g",
                "domain": "org.example",
                "description": "A model.",
                "graph_description": "A graph.",
                "version": 3,
                "custom_metadata_map": {"character": "a\nb"},
            },
        )

    def test_a_version_of_zero_is_not_a_missing_one(self):
        model = layers()
        self.assertEqual(
            modelc.InferenceSession(self.save(model)).get_modelmeta().version, 2**63 - 1
        )
        model.model_version = 0
        self.assertEqual(modelc.InferenceSession(self.save(model)).get_modelmeta().version, 0)


class Running(PythonWorkplace):
    def test_outputs_come_in_the_order_asked_for(self):
        session = session_of(TWO)
        for names, expected in ((None, "yj"), ([], "yj"), (("j", "y", "j"), "jyj")):
            values = [result.tolist() for result in session.run(names, FEED)]
            self.assertEqual(values, [{"y": [[-1, -2]], "j": -3}[name] for name in expected])

    def test_lists_scalars_and_strided_tensors(self):
        session, x = session_of(TWO), np.array([[1, 2], [3, 4]], "float32")
        strided = np.repeat(x, 2, axis=1)[:, ::2]
        for given, k in (
            ([[1, 2], [3, 4]], 3),
            (((1.0, 2.0), (3.0, 4.0)), np.int64(3)),
            (list(x.astype("float64")), np.array(3)),
            (strided, 3),
            (Foreign(strided), 3),
        ):
            y, j = session.run(output_names=None, input_feed={"k": k, "x": given})
            assert_array_equal(y, -x, strict=True)
            assert_array_equal(j, np.array(-3), strict=True)

    def test_bad_calls_name_their_cause(self):
        session, stopped = session_of(TWO), SimpleNamespace(terminate=True)
        for arguments, error, message in (
            ((["z"], FEED), ValueError, "outputs are .* not 'z'"),
            (("y", FEED), TypeError, "is a list"),
            ((None, {"k": 3}), ValueError, r"\['x'\] are missing"),
            ((None, FEED | {"w": 1}), ValueError, "inputs are .* not 'w'"),
            ((None, FEED | {"x": None}), TypeError, "'x' is None"),
            ((None, FEED | {"x": [[1, 2], [3]]}), ValueError, "'x' is no tensor of float32"),
            ((None, FEED | {"k": 2**70}), ValueError, "'k' is no tensor of int64"),
            ((None, FEED | {"x": np.ones((1, 2))}), modelc.ModelError, "'x' has type float64"),
            ((None, FEED | {"x": [[1, 2, 3]]}), modelc.ModelError, r"'x' has shape \[1,3\]"),
            ((None, FEED, stopped), modelc.ModelError, "terminate"),
        ):
            with self.subTest(message), self.assertRaisesRegex(error, message):
                session.run(*arguments)
        self.assertEqual(session.run(["j"], FEED), [-3])

    def test_a_zipmap_is_a_list_of_dicts_and_strings_are_objects(self):
        session = session_of("""g (float[n,2] x, string[n] s) => (a, b, t) {
          a = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 3]>(x)
          b = ai.onnx.ml.ZipMap<classlabels_strings = ["no", "yes"]>(x)
          t = Identity(s) }""")
        self.assertEqual(
            described(session.get_outputs()[:2]),
            [
                ("a", "seq(map(int64,tensor(float)))", []),
                ("b", "seq(map(string,tensor(float)))", []),
            ],
        )
        a, b, t = session.run(None, {"x": [[0.25, 0.75], [1, 0]], "s": ["é", ""]})
        self.assertEqual(a, [{7: 0.25, 3: 0.75}, {7: 1, 3: 0}])
        self.assertEqual(b, [{"no": 0.25, "yes": 0.75}, {"no": 1, "yes": 0}])
        assert_array_equal(t, np.array(["é", ""], object), strict=True)

    def test_each_run_draws_anew_and_a_seed_repeats_the_series(self):
        def draws(**options):
            session = session_of("g () => (y) { y = RandomNormal<shape = [8]>() }", **options)
            return [session.run(None, {})[0].tobytes() for _ in range(2)]

        self.assertEqual(len({*draws(), *draws(), *draws(seed=0)}), 6)
        self.assertEqual(draws(seed=7), draws(seed=7))


class Threads(PythonWorkplace):
    def test_each_caller_gets_its_own_answer_from_few_clones(self):
        session = session_of(TWO)

        def is_right(k):
            x = np.full((k % 7 * 200, 2), k, "float32")
            y, j = session.run(None, {"x": x, "k": k})
            return np.array_equal(y, -x) and j == -k

        counted = mock.patch.object(
            modelc.Model, "clone", autospec=True, side_effect=modelc.Model.clone
        )
        with counted as clone, ThreadPoolExecutor(32) as callers:
            self.assertTrue(all(map(is_right, range(10))))
            self.assertEqual(clone.call_count, 0)
            self.assertTrue(all(callers.map(is_right, range(3000))))
        self.assertLess(clone.call_count, max(len(os.sched_getaffinity(0)), 2))

    def test_a_run_overlaps_a_long_one(self):
        session, answers = session_of(COUNT), []

        def interject():
            time.sleep(0.2)
            answers.append(session.run(None, {"trips": 3})[0])
            signal.raise_signal(signal.SIGUSR1)

        def stop(*_):
            raise InterruptedError

        for number in (signal.SIGUSR1, signal.SIGALRM):
            self.addCleanup(signal.signal, number, signal.signal(number, stop))
        signal.alarm(30)
        self.addCleanup(signal.alarm, 0)
        threading.Thread(target=interject).start()
        self.assertRaises(InterruptedError, session.run, None, {"trips": 2**62})
        self.assertEqual(answers, [3])

    def test_interrupts_at_any_moment_leave_it_usable_from_any_thread(self):
        session, answers = session_of(TWO), []
        previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGALRM, previous)
        session.run(None, FEED)
        for microseconds in range(3000):
            with contextlib.suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 1e-4 + microseconds % 97 * 1e-6)
                while signal.getitimer(signal.ITIMER_REAL)[0]:
                    session.run(None, FEED)
                time.sleep(1e-3)
        other = threading.Thread(
            target=lambda: answers.extend(session.run(["j"], FEED)), daemon=True
        )
        other.start()
        other.join(30)
        self.assertEqual(answers, [-3])

    def test_the_child_of_a_fork_runs_though_every_model_was_busy(self):
        session, is_done = session_of(COUNT), threading.Event()

        def keep_busy():
            while not is_done.is_set():
                session.run(None, {"trips": 10**6})

        callers = [threading.Thread(target=keep_busy) for _ in range(os.cpu_count() + 2)]
        for caller in callers:
            caller.start()
        time.sleep(0.1)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
        if child == 0:
            signal.alarm(30)
            try:
                os._exit(int(session.run(None, {"trips": 3})[0]))
            finally:
                os._exit(1)
        is_done.set()
        for caller in callers:
            caller.join()
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), 3)


if __name__ == "__main__":
    unittest.main()
