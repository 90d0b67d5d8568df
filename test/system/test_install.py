"""An installed modelc, on its own and from CMake; and the Python package from pip."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import onnx
from harness import BUILD, CLASSIFY, DIGITS, DIGITS_DATA, FOR_CUDA, ROOT, TOOLCHAIN, Workplace

PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(classify C)
find_package(modelc 0.1 REQUIRED)
modelc_add_model(digits "my models/m.onnx" --werror --weights=external)
add_executable(classify classify.c)
target_link_libraries(classify PRIVATE digits)

modelc_add_model(second "my models/m.onnx")
set_target_properties(classify PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
install(TARGETS classify)
modelc_install_model(digits DESTINATION lib)
modelc_install_model(second DESTINATION lib)
"""


class Installed(Workplace):
    @classmethod
    def setUpClass(cls):
        outer = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        script = ROOT / "tools/setup/bundle.py"
        subprocess.run([sys.executable, script, BUILD, outer / "first", TOOLCHAIN], check=True)
        cls.prefix = (outer / "first").rename(outer / "moved here")

    def alone(self, *arguments, status=0, **variables):
        return self.call(self.prefix / "bin/modelc", *arguments, env=variables, status=status)

    def test_it_needs_no_variables_and_nothing_of_the_build(self):
        for options in ((), ("--backend=dnnl",)):
            loaded = self.alone("compile", DIGITS, *options, LD_DEBUG="libs")
            loaded += self.alone("verify", "digits.so", "--data", DIGITS_DATA, LD_DEBUG="libs")
            self.assertIn("probabilities: ok", loaded)
            self.assertIn("libLLVM", loaded)
            self.assertNotIn(str(TOOLCHAIN), loaded)
            self.assertNotIn(str(BUILD), loaded)

    def test_every_bundled_package_has_its_licence(self):
        licenses = self.prefix / "share/doc/modelc/licenses"
        names = [line.split()[0] for line in (licenses / "README").read_text().splitlines()[2:]]
        self.assertLessEqual({"libonnx", "libprotobuf", "libstdcxx", "lld", "onednn"}, set(names))
        self.assertIn("rust-std-wasm32-unknown-unknown", names)
        for name in names:
            self.assertTrue(any((licenses / name).iterdir()), name)

    def test_nvcc_is_found_by_option_then_home_then_path(self):
        for place in ("option", "home", "path"):
            self.script(f"{place}/bin/nvcc", f"echo nvcc of {place} >&2; exit 1")
        command = ("compile", DIGITS, *FOR_CUDA)
        path, home = str(self.folder / "path/bin"), str(self.folder / "home")
        self.assertIn("needs nvcc", self.alone(*command, status=4))
        self.assertIn("of path", self.alone(*command, status=4, PATH=path))
        self.assertIn("of home", self.alone(*command, status=4, PATH=path, CUDA_HOME=home))
        self.assertIn(
            "of option", self.alone(*command, "--nvcc=option/bin/nvcc", status=4, CUDA_HOME=home)
        )
        self.alone(*command, PATH=os.environ["PATH"])
        self.alone(
            "verify", "digits.so", "--data", DIGITS_DATA, "--simulate", PATH=os.environ["PATH"]
        )

    def test_the_cpp_example_builds_with_the_installed_headers(self):
        self.alone("compile", DIGITS)
        self.call(
            *("c++", "-std=c++20", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror"),
            *(ROOT / "examples/cpp/classify.cpp", "-I.", "-I", self.prefix / "include"),
            self.folder / "digits.so",
        )
        self.assertIn("digit 0, with probability", self.call("./a.out"))

    def test_in_a_wheel_it_prefers_nvidias_wheel_to_the_path(self):
        package = self.folder / "site/modelc_compiler"
        shutil.copytree(self.prefix, package, copy_function=os.link)
        shutil.copytree(ROOT / "tools/wheel/modelc_compiler", package, dirs_exist_ok=True)
        command = (sys.executable, "-c", "from modelc_compiler import main; main()")
        command += ("compile", DIGITS, *FOR_CUDA)
        variables = {"PYTHONPATH": "site", "PATH": str(self.folder / "path")}
        self.assertIn("modelc[cuda]", self.call(*command, status=4, env=variables))
        self.script("path/nvcc", "echo nvcc of path >&2; exit 1")
        self.assertIn("of path", self.call(*command, status=4, env=variables))
        self.script("site/nvidia/cu13/bin/nvcc", "echo nvcc of wheel >&2; exit 1")
        self.assertIn("of wheel", self.call(*command, status=4, env=variables))

    def test_cmake_rebuilds_when_the_model_or_its_data_changes(self):
        (self.folder / "CMakeLists.txt").write_text(PROJECT)
        shutil.copy(CLASSIFY, self.folder)
        model = self.save_with_data(onnx.load(DIGITS), "my models/m.onnx")
        cmake = TOOLCHAIN / "bin/cmake"
        for generator in ("Ninja", "Unix Makefiles"):
            self.call(cmake, "-G", generator, "-B", generator, f"-DCMAKE_PREFIX_PATH={self.prefix}")
            for changed in (model, model.with_name("m.data")):
                time.sleep(0.05)
                changed.touch()
                self.assertIn("Compiling the model", self.call(cmake, "--build", generator))
                self.assertNotIn("Compiling the model", self.call(cmake, "--build", generator))
            self.assertIn("digit 3", self.call(self.folder / generator / "classify"))
        self.call(cmake, "--install", "Ninja", "--prefix", "installed")
        shutil.rmtree(self.folder / "Ninja")
        self.assertIn("digit 3", self.call("installed/bin/classify"))
        self.assertTrue((self.folder / "installed/lib/second.so").exists())

    def test_cmake_links_a_static_model_in(self):
        (self.folder / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.21)
            project(classify C)
            find_package(modelc REQUIRED)
            modelc_add_model(digits "{DIGITS}" STATIC --werror)
            add_executable(classify "{CLASSIFY}")
            target_link_libraries(classify PRIVATE digits)""")
        cmake = TOOLCHAIN / "bin/cmake"
        self.call(cmake, "-B", "out", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.call(cmake, "--build", "out")
        shutil.rmtree(self.folder / "out/digits.model")
        self.assertIn("digit 3", self.call("out/classify"))

    def test_cmake_refuses_a_static_model_whose_weights_no_program_would_find(self):
        (self.folder / "CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.21)
            project(apart NONE)
            find_package(modelc REQUIRED)
            modelc_add_model(a a.onnx STATIC --weights external)""")
        command = (TOOLCHAIN / "bin/cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.assertRegex(self.call(*command, status=1), r"holds\s+its\s+weights")

    def test_it_needs_no_cross_toolchain(self):
        self.alone("compile", DIGITS, "--triple=wasm32")
        self.alone("compile", DIGITS, "--triple=thumbv7em-none-eabihf")
        self.assertTrue((self.folder / "digits.wasm").read_bytes().startswith(b"\0asm"))
        self.assertTrue((self.folder / "digits.a").read_bytes().startswith(b"!<arch>"))

    def test_cmake_refuses_two_models_of_one_name(self):
        (self.folder / "CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.21)
            project(twins NONE)
            find_package(modelc REQUIRED)
            modelc_add_model(a a.onnx NAME net-1)
            modelc_add_model(b b.onnx NAME net_1)""")
        command = (TOOLCHAIN / "bin/cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.assertRegex(self.call(*command, status=1), r"already\s+called\s+net_1")


class PythonPackage(Workplace):
    def test_pip_installs_it_from_the_folder_and_from_git(self):
        self.modelc("compile", DIGITS)
        shutil.copytree(ROOT / "tools/python", self.folder / "repository/tools/python")
        git = (
            "git",
            "-C",
            "repository",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
        )
        for command in (("init",), ("add", "."), ("commit", "-m", "Add the package")):
            self.call(*git, *command)
        url = f"git+file://{self.folder}/repository#subdirectory=tools/python"
        use = (
            "import modelc, numpy, sys; image = numpy.load(sys.argv[1]);"
            "model = modelc.load('digits.so', threads=2);"
            "print(model.run({'image': image})['probabilities'].shape)"
        )
        for target, source in (("from_git", url), ("from_folder", "repository/tools/python")):
            options = ("--no-index", "--no-deps", "--no-build-isolation", "--target", target)
            self.call(sys.executable, "-m", "pip", "install", *options, source)
            self.assertTrue((self.folder / target / "modelc/py.typed").exists())
            output = self.call(
                sys.executable,
                "-c",
                use,
                DIGITS.with_name("sample.npy"),
                env={"PYTHONPATH": target},
            )
            self.assertEqual(output, "(1, 10)\n")


if __name__ == "__main__":
    unittest.main()
