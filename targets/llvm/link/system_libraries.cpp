#include "llvm/link/system_libraries.h"

#include "kernel/kernel.h"
#include "llvm/link/piped_file.h"
#include "llvm/target_cpu.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/InterfaceStub/ELFObjHandler.h>
#include <llvm/InterfaceStub/IFSStub.h>

#include <dlfcn.h>

namespace modelc::llvmgen {
namespace {

std::vector<std::string> mathImports() {
  std::vector<std::string> names;
  for (const DType type : {DType::Float32, DType::Float64}) {
    names.push_back(mathFunctionName(Op::Mod, type));
    for (Op op = Op::Abs; isMathFunction(op); op = static_cast<Op>(std::to_underlying(op) + 1))
      names.push_back(mathFunctionName(op, type));
  }
  return names;
}

/// Stands in for a system library, so that linking needs no sysroot, and so that a reference to
/// anything else fails here rather than on the user's machine.
std::string writeStub(const Path &file, const std::vector<std::string> &functions,
                      Architecture architecture) {
  llvm::ifs::IFSStub stub;
  stub.SoName = file.filename().string();
  stub.Target.Arch =
      architecture == Architecture::X86_64 ? llvm::ELF::EM_X86_64 : llvm::ELF::EM_AARCH64;
  stub.Target.Endianness = llvm::ifs::IFSEndiannessType::Little;
  stub.Target.BitWidth = llvm::ifs::IFSBitWidthType::IFS64;
  for (const std::string &name : functions) {
    llvm::ifs::IFSSymbol &symbol = stub.Symbols.emplace_back(name);
    symbol.Type = llvm::ifs::IFSSymbolType::Func;
    symbol.Undefined = symbol.Weak = false;
  }
  writeThroughPipe(file, [&](const std::string &pipe) {
    if (llvm::Error error = llvm::ifs::writeBinaryStub(pipe, stub))
      throw environmentError("cannot write '{}': {}", file.string(),
                             llvm::toString(std::move(error)));
  });
  return file.string();
}

/// The file of a system library that this process uses, found by one of its functions.
std::string loadedLibrary(const char *name, const char *function) {
  const std::unique_ptr<void, int (*)(void *)> handle(dlopen(name, RTLD_LAZY), dlclose);
  Dl_info found{};
  if (!handle || !dladdr(dlsym(handle.get(), function), &found))
    throw environmentError("cannot find {} to link a plug-in's code with", name);
  return found.dli_fname;
}

} // namespace

std::vector<std::string> systemLibraries(bool hasForeignCode, Architecture architecture,
                                         const Path &folder) {
  if (hasForeignCode && architecture == describeCpu("", "baseline").architecture)
    return {loadedLibrary("libc.so.6", "fopen"), loadedLibrary("libm.so.6", "cbrt")};
  const auto libc = runtimeLibcImports();
  return {writeStub(folder / "libc.so.6", {libc.begin(), libc.end()}, architecture),
          writeStub(folder / "libm.so.6", mathImports(), architecture)};
}

} // namespace modelc::llvmgen
