// What `compile` writes and refuses for static libraries, WebAssembly and microcontrollers.
#include "workplace.h"

using namespace modelc;
using namespace modelc::test;

namespace {

constexpr const char *wasm = "--triple=wasm32";
constexpr const char *cortexM = "--triple=thumbv7em-none-eabihf";

} // namespace

TEST_CASE_METHOD(Workplace, "the triple decides the usual kind of library") {
  succeed({"compile", digits, wasm});
  CHECK(fileNames() == Words{"digits.d.mts", "digits.graph.json", "digits.mjs", "digits.wasm"});
  checkFailure({"bench", "digits.wasm"}, 3, "a WebAssembly module, and only a shared library");
  succeed({"compile", digits, cortexM, "--cpu=cortex-m7"});
  CHECK_THAT(readFile(folder / "digits.h"), ContainsSubstring("#define DIGITS_WORKSPACE_BYTES "));
  checkFailure({"bench", "digits.a"}, 3, "a static library, and only a shared library");
}

TEST_CASE_METHOD(Workplace, "a microcontroller's flash and RAM are printed") {
  const std::string notes = modelc({"compile", digits, cortexM}).errors;
  CHECK_THAT(notes, ContainsSubstring("note: flash: ") && ContainsSubstring("note: RAM: "));
  // 64 floats in and 10 out.
  CHECK_THAT(notes, ContainsSubstring("296 of inputs and outputs"));
}

TEST_CASE_METHOD(Workplace, "options that a target cannot follow are refused with the remedy") {
  const std::vector<std::pair<Words, std::string>> mistakes{
      {{"-om.wasm"}, "needs --triple=wasm32"},
      {{wasm, "-om.so"}, "DIR/NAME.wasm"},
      {{wasm, "-om.a"}, "DIR/NAME.wasm"},
      {{cortexM, "-om.so"}, "DIR/NAME.a"},
      {{wasm, "--target=cuda"}, "leave out --target"},
      {{cortexM, "--target=cuda"}, "leave out --target"},
      {{wasm, "--backend=dnnl"}, "leave out --backend"},
      {{cortexM, "--backend=dnnl"}, "leave out --backend"},
      {{cortexM, "--weights=external"}, "stay in flash"},
      {{cortexM, "--cpu=cortex-m0"}, "try cortex-m4, cortex-m7"},
      {{cortexM, "--cpu=cortex-m4,cortex-m7"}, "compile once for each"},
      {{wasm, "--cpu=native"}, "this machine's CPU"},
      {{"--triple=thumbv7em-none-eabi"}, "thumbv7em-none-eabihf"},
      {{"--triple=wasm32-wasi"}, "cannot compile for"}};
  for (auto [options, message] : mistakes) {
    options.insert(options.begin(), {"compile", digits});
    checkFailure(options, 2, message);
  }
  checkFailure({"tune", digits, wasm, "-ot.json"}, 2, "cannot tune for wasm32");
}

TEST_CASE_METHOD(Workplace, "a model that cannot fit is refused with the remedy") {
  writeModel("square.onnx", "g (float[n,1] x, float[n] z) => (float[n,n] y) { y = Add(x, z) }");
  checkFailure({"compile", "square.onnx", cortexM}, 3, "--dim 'n=0..8'");
  checkFailure({"compile", "square.onnx", cortexM, "--dim=n=1..20000"}, 3, "'y' can take 1.6 GB");
  checkFailure({"compile", "square.onnx", wasm, "--dim=n=40000"}, 3, "addresses only 4 GiB");
  succeed({"compile", "square.onnx", wasm, "--dim=n=1..40000"});

  writeModel("range.onnx", "g (float a, float b, float c) => (float[m] y) { y = Range(a, b, c) }");
  checkFailure({"compile", "range.onnx", cortexM}, 3, "the size of 'y' depends on the data");
}

TEST_CASE_METHOD(Workplace, "the bound that is suggested for a state is one that compiles") {
  writeModel("m.onnx",
             "g (float[1] x, float[p] past) => (float[q] next) { next = Concat<axis=0>(past, x) }");
  checkFailure({"compile", "m.onnx", cortexM, "--state=past=next"}, 3, "--dim 'p=0..8'");
  succeed({"compile", "m.onnx", cortexM, "--state=past=next", "--dim=p=0..8"});
}

TEST_CASE_METHOD(Workplace, "a bounded image that is scaled has a bounded workspace") {
  for (const char *resize : {R"(y = Resize(x, "", scales))",
                             R"(shape = Shape(x)  real = Cast<to=1>(shape)  more = Mul(real, scales)
                                whole = Floor(more)  sizes = Cast<to=7>(whole)
                                y = Resize(x, "", "", sizes))"}) {
    writeModel("m.onnx", fmt::format("g (float[1,1,n,2] x) => (float[1,1,m,2] y) "
                                     "<float[4] scales = {{1,1,1.5,1}}> {{ {} }}",
                                     resize));
    // 9 and 13 rows.
    CHECK_THAT(modelc({"compile", "m.onnx", cortexM, "--dim=n=1..9"}).errors,
               ContainsSubstring("176 of inputs and outputs"));
  }
}
