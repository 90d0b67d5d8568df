"""The cache of modelc.InferenceSession: when it compiles, what it keeps, and what it forgets."""

import contextlib
import os
import shutil
import signal
import sys
import time
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
from harness import MODELC, parse
from python_harness import PythonWorkplace, modelc

SIZE = 100_000
ANSWER = """import modelc, sys
print(modelc.InferenceSession(sys.argv[1]).run(None, {"i": [0]})[0][0])"""


def table(value):
    """Has 400 kB of weights, and answers with `value`."""
    model = parse("g (int64[n] i) => (y) { y = Gather(w, i) }")
    weights = np.linspace(value, value + 1, SIZE, dtype="float32")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    return model


def answer(source, **options):
    return answer_of(modelc.InferenceSession(source, compile_options=options))


def answer_of(session):
    return session.run(None, {"i": [0]})[0][0]


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


class CacheTest(PythonWorkplace):
    def setUp(self):
        super().setUp()
        self.log = self.folder / "compiled"
        self.log.touch()
        self.use_compiler()

    def use_compiler(self, before="", after=""):
        """It counts its builds, and runs these commands around each unless `once` is gone."""
        once = self.folder / "once"
        once.touch()
        body = f"""[ "$1" = compile ] || exec cat '{self.folder}/version'
            echo >> '{self.log}'
            if [ -e '{once}' ]; then :; {before}
            fi
            '{MODELC}' "$@" || exit
            if rm '{once}' 2> /dev/null; then :; {after}
            fi"""
        (self.folder / "version").write_text("1")
        self.set_variables(MODELC_COMPILER=self.script("compiler", body))

    @contextlib.contextmanager
    def compiles(self, times):
        before = self.log.stat().st_size
        yield
        self.assertEqual(self.log.stat().st_size - before, times)

    def libraries(self):
        return list((self.cache / "libraries").iterdir())


class Keys(CacheTest):
    def test_the_same_model_is_compiled_once_wherever_it_is(self):
        path = self.save(table(1))
        with self.compiles(1):
            for source in (path, path, self.save(table(1), "copy/n.onnx"), path.read_bytes()):
                self.assertEqual(answer(source), 1)

    def test_a_model_rewritten_with_its_size_and_time_is_compiled_again(self):
        for value in (1, 2, 3):
            path = self.save(table(value))
            os.utime(path, (0, 0))
            time.sleep(0.1)
            self.assertEqual(answer(path), value)

    def test_models_that_differ_only_in_their_data_are_both_kept(self):
        paths = [self.save_with_data(table(n), f"{n} #:$/m.onnx", "a b#:$.data") for n in (1, 2)]
        self.assertEqual(paths[0].read_bytes(), paths[1].read_bytes())
        with self.compiles(2):
            self.assertEqual([answer(path) for path in paths * 2], [1, 2, 1, 2])
        data = paths[0].with_name("a b#:$.data")
        with data.open("r+b") as file:
            file.write(np.float32(9).tobytes())
        self.assertEqual(answer(paths[0]), 9)
        data.unlink()
        self.assertRaisesRegex(modelc.CompileError, "external data", answer, paths[0])

    def test_a_file_that_an_option_names_counts(self):
        model = parse("g (int64[n] i, float[1] w) => (y) { y = Gather(w, i) }")
        first, second, constant = self.save(model), self.save(model, "b/m.onnx"), "w.npy"
        np.save(second.with_name(constant), np.float32([1]))
        self.enterContext(contextlib.chdir(self.folder))
        for value, path in ((1, first), (2, second), (3, first)):
            np.save(constant, np.float32([value]))
            self.assertEqual(answer(path, const={"w": constant}), value)

    def test_options_the_cpu_and_the_compiler_count(self):
        path = self.save(table(1))
        with self.compiles(2):
            answer(path)
            answer(path, dim={"n": 1}, werror=True)
            answer(path, werror=True, dim="n=1")
        with self.compiles(1), mock.patch("modelc.fingerprints.of_cpu", return_value=["other"]):
            answer(path)
        with self.compiles(1):
            (self.folder / "version").write_text("2")
            answer(path)
        with self.compiles(1):
            self.use_compiler(after="true")
            answer(path)

    def test_a_second_start_starts_no_program_and_reads_no_weights(self):
        self.set_variables(MODELC_COMPILER=MODELC)
        model = parse("g (int64[n] i) => (y) { y = Gather(w, i) }")
        weights = np.linspace(1, 2, 20 * SIZE, dtype="float32")
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
        for path in (self.save(model, "whole.onnx"), self.save_with_data(model)):
            answer(path)
            before = bytes_read()
            with mock.patch("subprocess.Popen", side_effect=AssertionError):
                self.assertEqual(answer(path), 1)
            self.assertLess(bytes_read() - before, weights.nbytes / 4)

    def test_what_changes_during_a_build_is_not_kept_under_the_wrong_name(self):
        for name in ("m.data", "whole.onnx"):
            for moment in ("before", "after"):
                with self.subTest(name=name, moment=moment):
                    self.check_change(name, moment)

    def check_change(self, name, moment):
        def write(value, folder="."):
            self.save(table(value), f"{folder}/whole.onnx")
            self.save_with_data(table(value), f"{folder}/m.onnx")

        write(1)
        write(2, "next")
        path = self.folder / name.replace(".data", ".onnx")
        self.use_compiler(**{moment: f"cp '{self.folder}/next/{name}' '{self.folder}'"})
        self.assertEqual(answer(path), 2 if moment == "before" else 1)
        self.assertEqual(answer(path), 2)
        write(1)
        self.assertEqual(answer(path), 1)

    def test_nor_is_a_folder_that_is_swapped_during_a_build(self):
        for value in (1, 2):
            self.save_with_data(table(value), f"{value}/m.onnx")
        (current := self.folder / "current").symlink_to("1")
        self.use_compiler(after=f"ln -sfn 2 '{current}'")
        self.assertEqual([answer(current / "m.onnx") for _ in range(2)], [1, 2])


class Sharing(CacheTest):
    def python(self, path, **options):
        return self.start(sys.executable, "-B", "-c", ANSWER, path, **options)

    def test_processes_that_start_together_compile_once(self):
        path = self.save(table(1))
        with self.compiles(1):
            processes = [self.python(path) for _ in range(4)]
            self.assertEqual(list(map(self.finish, processes)), ["1.0\n"] * 4)

    def test_a_killed_build_blocks_nobody_and_is_cleared_away(self):
        self.use_compiler(after="kill -KILL $PPID")
        self.finish(self.python(self.save(table(1))), -signal.SIGKILL)
        (draft,) = self.libraries()
        os.utime(draft, (0, 0))
        self.assertEqual(answer(self.folder / "m.onnx"), 1)
        self.assertFalse(draft.exists())

    def test_a_refused_model_leaves_nothing(self):
        self.assertRaises(modelc.CompileError, answer, b"junk")
        self.assertEqual(self.libraries(), [])

    def test_damage_is_repaired(self):
        answer(path := self.save(table(1)))
        for pattern in ("libraries/*/*.so", "libraries/*/*.weights", "notes/*"):
            with self.subTest(pattern), self.compiles(1):
                for file in self.cache.glob(pattern):
                    os.truncate(file, file.stat().st_size // 2)
                self.assertEqual([answer(path), answer(path)], [1, 1])

    def test_so_is_damage_that_keeps_a_files_size(self):
        answer(path := self.save(table(1)))
        for pattern in ("libraries/*/*.so", "libraries/*/*.weights", "notes/*"):
            with self.subTest(pattern), self.compiles(1):
                for file in self.cache.glob(pattern):
                    data = file.read_bytes()
                    kept = data[:4096] if file.suffix else b"5"
                    file.write_bytes(kept.ljust(len(data)))
                self.assertEqual([answer(path), answer(path)], [1, 1])

    def test_the_least_recently_used_makes_way(self):
        self.set_variables(MODELC_SESSION_CACHE_MB=2)
        paths = [self.save(table(n), f"{n}.onnx") for n in range(4)]
        for index in (0, 1, 2, 0, 3):
            answer(paths[index])
        self.assertLess(sum(f.stat().st_size for f in self.cache.glob("libraries/*/*")), 2e6)
        with self.compiles(0):
            self.assertEqual([answer(paths[n]) for n in (0, 2, 3)], [0, 2, 3])
        with self.compiles(1):
            self.assertEqual(answer(paths[1]), 1)

    def test_a_library_in_use_stays(self):
        self.set_variables(MODELC_SESSION_CACHE_MB=0)
        session = modelc.InferenceSession(self.save(table(1)))
        (used,) = self.libraries()
        self.assertEqual(self.finish(self.python(self.save(table(2)))), "2.0\n")
        self.assertTrue(used.exists())
        del session
        session = modelc.InferenceSession(self.save(table(3)))
        self.assertFalse(used.exists())
        shutil.rmtree(self.cache)
        self.assertEqual(answer_of(session), 3)

    def test_a_cache_that_is_unsafe_or_cannot_be_made_is_done_without(self):
        answer(path := self.save(table(1)))
        self.assertEqual(self.cache.stat().st_mode & 0o777, 0o700)
        self.cache.chmod(0o777)
        with self.compiles(1), self.assertWarnsRegex(RuntimeWarning, "other users can write"):
            self.assertEqual(answer(path), 1)
        self.set_variables(MODELC_CACHE=path)
        with self.assertWarnsRegex(RuntimeWarning, "without a cache: .*Not a directory"):
            self.assertEqual(answer(path), 1)

    def test_the_default_folder_and_a_bad_limit(self):
        self.set_variables(MODELC_CACHE="", XDG_CACHE_HOME="", HOME=self.folder)
        answer(path := self.save(table(1)))
        self.assertEqual(len(list(self.folder.glob(".cache/modelc/sessions/libraries/*"))), 1)
        self.set_variables(MODELC_SESSION_CACHE_MB="1G")
        self.assertRaisesRegex(ValueError, "MODELC_SESSION_CACHE_MB .* not '1G'", answer, path)


if __name__ == "__main__":
    unittest.main()
