"""What earlier releases wrote keeps working, and today's output keeps their formats.

Each archive in released/ holds model.onnx and its test data, and for each folder the options in
options.txt and what that release made of them. Never change one: add another.
"""

import json
import platform
import re
import shutil
import sys
import unittest

import jsonschema
import numpy as np
import onnx
from harness import HERE, ROOT, TOOLCHAIN, Workplace

sys.path.insert(0, str(ROOT / "tools/python"))
import modelc

SCHEMA = json.loads((ROOT / "docs/reference/graph.schema.json").read_text())


def fields_of(value, path=""):
    """Each path into a JSON document, with the kind of value there."""
    if isinstance(value, dict):
        parts = [fields_of(item, f"{path}.{key}") for key, item in value.items()]
    else:
        parts = [fields_of(item, f"{path}[]") for item in value] if isinstance(value, list) else []
    # The schema says which scalars a field may hold.
    return {(path, type(value) if isinstance(value, dict | list) else "scalar")}.union(*parts)


@unittest.skipUnless(platform.machine() == "x86_64", "the released libraries are for x86-64")
class Releases(Workplace):
    def builds(self):
        """Each released folder, with today's build of it in its subfolder `today`."""
        for archive in (HERE / "released").glob("*.tar.gz"):
            shutil.unpack_archive(archive, self.folder / archive.stem, filter="data")
        folders = sorted(file.parent for file in self.folder.glob("*/*/options.txt"))
        self.assertGreaterEqual(len(folders), 4)
        return folders

    def rebuild(self, folder, *more):
        options = (folder / "options.txt").read_text().split()
        return self.modelc(
            "compile", "../model.onnx", "-o", "today/model.so", "-q", *options, *more, cwd=folder
        )

    def test_released_libraries_run(self):
        for folder in self.builds():
            with self.subTest(folder):
                library, data = folder / "model.so", folder.parent / "test_data_set_0"
                graph = json.loads((folder / "model.graph.json").read_text())
                jsonschema.validate(graph, SCHEMA)
                self.assertEqual(json.loads(self.modelc("inspect", library, "--json")), graph)
                for form in ("text", "dot"):
                    self.modelc("inspect", library, f"--dump-graph={form}")
                simulate = ["--simulate"] if graph["target"] == "cuda" else []
                self.modelc("verify", library, "--data", data, *simulate)
                if not simulate:
                    x, y = (
                        onnx.numpy_helper.to_array(onnx.load_tensor(data / name))
                        for name in ("input_0.pb", "output_0.pb")
                    )
                    np.testing.assert_allclose(
                        modelc.load(library).run({"x": x})["y"], y, atol=1e-6
                    )

    def test_graph_json_keeps_every_field(self):
        for folder in self.builds():
            with self.subTest(folder):
                self.rebuild(folder)
                old, new = (
                    json.loads((place / "model.graph.json").read_text())
                    for place in (folder, folder / "today")
                )
                self.assertEqual(new["format_version"], 1)
                self.assertEqual(fields_of(old) - fields_of(new), set())
                for schema in (
                    SCHEMA,
                    json.loads((folder.parent / "graph.schema.json").read_text()),
                ):
                    jsonschema.validate(new, schema)

    def declarations_in(self, header):
        """The value of each constant, and the offset and type of each field, as Clang sees them."""
        clang = (
            TOOLCHAIN / "bin/clang",
            "-x",
            "c",
            "-fsyntax-only",
            "-fno-color-diagnostics",
            header,
            "-Xclang",
        )
        facts = set()
        for record in self.call(*clang, "-fdump-record-layouts-complete").split("Layout\n"):
            if name := re.match(r" +0 \| struct (Modelc\w+|DLTensor)\n", record):
                facts |= {(name[1], *field) for field in re.findall(r"(\d+) \|   (\S.*)", record)}
        tree = self.call(*clang, "-ast-dump")
        facts |= set(
            re.findall(r"EnumConstantDecl.* (MODELC_\w+) .*\n.*\n.*value: Int (\d+)", tree)
        )
        return facts | set(re.findall(r"(?:Typedef|Function)Decl.* ([mM]odelc\w+) ('.*?')", tree))

    def test_the_abi_only_grows(self):
        for folder in self.builds():
            if "cuda" not in (folder / "options.txt").read_text():
                self.rebuild(folder)
                released = self.declarations_in(folder / "model.h")
                self.assertIn(("MODELC_STOPPED", "8"), released)
                self.assertIn(("ModelcPort", "8", "const char * name"), released)
                self.assertEqual(released - self.declarations_in(folder / "today/model.h"), set())

    def test_programs_and_libraries_of_different_releases_mix(self):
        for folder in self.builds():
            if "cuda" in (folder / "options.txt").read_text():
                continue
            self.rebuild(folder)
            for header, library in ((folder, folder / "today"), (folder / "today", folder)):
                self.call(
                    "cc",
                    folder.parent / "caller.c",
                    "-I",
                    header,
                    library / "model.so",
                    "-o",
                    "caller",
                )
                self.assertEqual(self.call("./caller"), (folder.parent / "caller.txt").read_text())


if __name__ == "__main__":
    unittest.main()
