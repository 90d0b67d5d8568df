// Any file must be imported or refused. A crash or an internal error is a finding.
#include "ir/graph/verifier.h"
#include "onnx/import/import.h"

using namespace modelc;

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  static const TemporaryDirectory folder;
  writeFile(folder / "model.onnx", {data, size});
  try {
    verify(importModel(folder / "model.onnx"));
  } catch (const Error &error) {
    if (error.kind() == ErrorKind::Internal)
      throw;
  }
  return 0;
}
