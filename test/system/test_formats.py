"""Files as NumPy and other tools write them: those that modelc reads, and those that it names."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import tarfile
import unittest
import zipfile
from unittest import mock

import numpy as np
import onnx
from harness import Workplace, parse

MODEL = parse("g (float[n,3] x, int64[3] k) => (float[n,3] y) { f = Cast<to=1>(k)  y = Mul(x, f) }")
X = np.arange(6000, dtype="float32").reshape(-1, 3)
K = np.array([1, 2, 3])


def written_by(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def tar_of(stream):
    with tarfile.open(fileobj=stream, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.onnx"))


def checkpoint(stream):
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}))


class Formats(Workplace):
    def setUp(self):
        super().setUp()
        self.save(MODEL)

    def run_on(self, *inputs, status=0):
        options = [f"--input={given}" for given in inputs]
        return self.modelc("run", "m.onnx", *options, "--output-dir=.", status=status)

    def check_runs(self, *inputs):
        self.run_on(*inputs)
        np.testing.assert_array_equal(np.load(self.folder / "output_0.npy"), X * K)
        (self.folder / "output_0.npy").unlink()

    def test_npz_arrays_are_matched_by_name(self):
        for save in (np.savez, np.savez_compressed):
            # With a limit of 0, every size and offset is written as in an archive of over 4 GiB.
            for limit in (zipfile.ZIP64_LIMIT, 0):
                with self.subTest(save=save, limit=limit):
                    with mock.patch("zipfile.ZIP64_LIMIT", limit):
                        save(self.folder / "a=b.npz", notes=["spare"], k=K, x=np.asfortranarray(X))
                    self.check_runs("a=b.npz")

    def test_npz_mixes_with_other_files(self):
        np.savez(self.folder / "x.npz", x=X)
        np.save(self.folder / "k.npy", K)
        self.check_runs("x.npz", "k=k.npy")
        self.check_runs("x=x.npz", "k=k.npy")
        self.assertRegex(self.run_on("x.npz", status=2), r"(?s)'k' is not given.*x.npz holds 'x'")
        self.assertIn("no array 'k'", self.run_on("x.npz", "k=x.npz", status=2))
        self.assertIn("given twice", self.run_on("x.npz", "x=k.npy", status=2))

    def test_a_damaged_npz_is_refused(self):
        for save in (np.savez, np.savez_compressed):
            whole = written_by(lambda stream, save=save: save(stream, x=X, k=K))
            flipped = whole[:1000] + bytes([whole[1000] ^ 1]) + whole[1001:]
            for contents in (
                whole[:10],
                whole[:2000],
                whole[:-1],
                whole[:500] + whole[600:],
                flipped,
            ):
                (self.folder / "a.npz").write_bytes(contents)
                self.assertIn("truncated or damaged", self.run_on("a.npz", status=2))

    def test_other_formats_are_named(self):
        model = MODEL.SerializeToString()
        header = json.dumps({"w": {"dtype": "F32", "shape": [0], "data_offsets": [0, 0]}}).encode()
        files = {
            ".ort": b"\x14\0\0\0ORTM" + bytes(32),
            "TensorFlow Lite": b"\x1c\0\0\0TFL3" + bytes(32),
            "gzip": gzip.compress(model),
            "bzip2": bz2.compress(model),
            "xz": lzma.compress(model),
            "tar": written_by(tar_of),
            "JSON": b' {\n"model_type": "bert"}',
            "PyTorch": written_by(checkpoint),
            "pickle": pickle.dumps({"w": 1}, 2),
            "safetensors": len(header).to_bytes(8, "little") + header,
            "GGUF": b"GGUF\3\0\0\0",
            "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
            ".npz": written_by(lambda stream: np.savez(stream, x=X)),
            "a text file": b"Entry not found",
        }
        for name, contents in files.items():
            for file in ("f.onnx", "f.npy", "f.pb", "f.so"):
                (self.folder / file).write_bytes(contents)
            messages = (
                self.modelc("compile", "f.onnx", status=3),
                self.modelc("bench", "f.so", status=3),
                self.run_on("x=f.npy", "k=f.npy", status=2),
                self.run_on("x=f.pb", "k=f.pb", status=2),
            )
            for message in messages:
                self.assertIn(name, message.splitlines()[0])
                self.assertNotIn("truncated", message)

    def test_a_model_in_another_encoding_or_a_tensor_is_named(self):
        files = {
            "*.onnxtxt": onnx.printer.to_text(MODEL).encode(),
            "text Protobuf": str(MODEL).encode(),
            "TensorProto": onnx.numpy_helper.from_array(X, "x").SerializeToString(),
            ".npy": written_by(lambda stream: np.save(stream, X)),
        }
        for name, contents in files.items():
            (self.folder / "f.onnx").write_bytes(contents)
            self.assertIn(name, self.modelc("compile", "f.onnx", status=3))


if __name__ == "__main__":
    unittest.main()
