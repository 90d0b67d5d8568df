#include "llvm/link/linker.h"

#include "llvm/link/piped_file.h"

#include <lld/Common/Driver.h>
#include <llvm/Support/raw_ostream.h>

#include <algorithm>

LLD_HAS_DRIVER(elf)
LLD_HAS_DRIVER(wasm)

namespace modelc::llvmgen {

bool isSharedLibrary(const Path &file) {
  return file.extension() == ".so" || file.filename().string().contains(".so.");
}

void runLinker(const std::vector<std::string> &arguments, const Path &output, bool hasForeignCode) {
  writeThroughPipe(output, [&](const std::string &pipe) {
    std::vector<const char *> argv(arguments.size());
    std::ranges::transform(arguments, argv.begin(), &std::string::c_str);
    argv.insert(argv.end(), {"-o", pipe.c_str()});
    std::string messages;
    llvm::raw_string_ostream stream(messages);
    if (lld::lldMain(argv, stream, stream,
                     {{lld::Gnu, &lld::elf::link}, {lld::Wasm, &lld::wasm::link}})
            .retCode == 0)
      return;
    if (messages.contains("failed to write") || messages.contains("failed to open"))
      throw environmentError("cannot write the library: {}", messages);
    if (hasForeignCode || messages.contains("referenced by plan"))
      throw environmentError("cannot link the code of a plug-in: {}", messages);
    throw internalError("linking failed: " + messages);
  });
}

} // namespace modelc::llvmgen
