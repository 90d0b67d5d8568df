#include "llvm/link/static_library.h"

#include "llvm/link/piped_file.h"
#include "support/concat.h"

#include <llvm/ObjCopy/ConfigManager.h>
#include <llvm/ObjCopy/ObjCopy.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Support/DataExtractor.h>

namespace modelc::llvmgen {
namespace {

constexpr const char *commonEntryPoint = "modelc_get_api";
constexpr const char *stackSizesSection = ".stack_sizes";
/// For the runtime's frames under the plan's, and those of libm or of an error's message over it.
constexpr int64_t runtimeStackBytes = 1536;

auto objectIn(std::string_view bytes) {
  return llvm::cantFail(llvm::object::ObjectFile::createObjectFile({bytes, ""}));
}

/// One object of all the code. Its section groups are dissolved, or a program's linker would keep
/// one model's copy of a function of the runtime for all, though each refers to its own model.
std::string mergeObjects(const LinkInputs &inputs) {
  std::vector<std::string> arguments{"ld.lld", "--relocatable", "--force-group-allocation",
                                     "--gc-sections", fmt::format("--entry={}", commonEntryPoint)};
  if (inputs.entryPoint != commonEntryPoint)
    arguments.push_back(fmt::format("--defsym={}={}", inputs.entryPoint, commonEntryPoint));
  for (const Path &file : concat(inputs.objects, inputs.foreign))
    if (!isSharedLibrary(file))
      arguments.push_back(file);
  const Path merged = inputs.workFolder / "merged.o";
  runLinker(arguments, merged, !inputs.foreign.empty());
  return readFile(merged);
}

/// Makes all its symbols local but the entry points, and refers to the data by its new names.
std::string withOwnSymbols(const std::string &code, const LinkInputs &inputs,
                           const std::map<std::string, std::string> &dataNames) {
  const auto add = [](llvm::objcopy::NameMatcher &list, llvm::StringRef name) {
    llvm::cantFail(list.addMatcher(
        llvm::objcopy::NameOrPattern::create(name, llvm::objcopy::MatchStyle::Literal, {})));
  };
  llvm::objcopy::ConfigManager config;
  add(config.Common.SymbolsToKeepGlobal, inputs.entryPoint);
  add(config.Common.SymbolsToKeepGlobal, commonEntryPoint);
  add(config.Common.SymbolsToWeaken, commonEntryPoint);
  if (!hasOperatingSystem(inputs.architecture))
    add(config.Common.ToRemove, stackNoteSection);
  for (const auto &[before, after] : dataNames)
    config.Common.SymbolsToRename[before] = after;
  std::string result;
  llvm::raw_string_ostream stream(result);
  llvm::cantFail(llvm::objcopy::executeObjcopyOnBinary(config, *objectIn(code), stream));
  return result;
}

/// The largest frame among an object's functions.
int64_t largestFrameIn(const Path &file) {
  const std::string bytes = readFile(file);
  const auto object = objectIn(bytes);
  uint64_t largest = 0;
  for (const llvm::object::SectionRef section : object->sections()) {
    if (llvm::cantFail(section.getName()) != stackSizesSection)
      continue;
    const llvm::DataExtractor entries(llvm::cantFail(section.getContents()), true,
                                      object->getBytesInAddress());
    for (uint64_t offset = 0; entries.isValidOffset(offset);) {
      entries.getAddress(&offset);
      largest = std::max(largest, entries.getULEB128(&offset));
    }
  }
  return static_cast<int64_t>(largest);
}

Footprint footprintOf(const std::vector<std::string_view> &members, std::span<const Path> objects) {
  Footprint footprint;
  for (const std::string_view member : members) {
    const auto object = objectIn(member);
    for (const llvm::object::ELFSectionRef section : object->sections()) {
      const auto bytes =
          static_cast<int64_t>(llvm::alignTo(section.getSize(), section.getAlignment()));
      if (section.getFlags() & llvm::ELF::SHF_WRITE)
        footprint.staticBytes += bytes;
      if ((section.getFlags() & llvm::ELF::SHF_ALLOC) && !section.isBSS())
        footprint.flashBytes += bytes;
    }
  }
  // The plan calls one kernel at a time.
  for (const Path &kernels : objects.subspan(1))
    footprint.stackBytes = std::max(footprint.stackBytes, largestFrameIn(kernels));
  footprint.stackBytes += largestFrameIn(objects.front()) + runtimeStackBytes;
  return footprint;
}

void writeArchive(const Path &file, const std::vector<llvm::MemoryBufferRef> &contents) {
  const std::vector<llvm::NewArchiveMember> members(contents.begin(), contents.end());
  writeThroughPipe(file, [&](const std::string &pipe) {
    std::error_code problem;
    llvm::raw_fd_ostream stream(pipe, problem);
    llvm::Error error =
        llvm::writeArchiveToStream(stream, members, llvm::SymtabWritingMode::NormalSymtab,
                                   llvm::object::Archive::K_GNU, true, false);
    stream.close();
    problem = stream.error();
    stream.clear_error();
    if (error || problem)
      throw environmentError("cannot write the library: {}",
                             error ? llvm::toString(std::move(error)) : problem.message());
  });
}

} // namespace

Footprint linkStaticLibrary(const LinkInputs &inputs, const Path &library) {
  std::vector<DataSymbol> symbols = concat(inputs.data, inputs.weights);
  std::map<std::string, std::string> names;
  for (DataSymbol &symbol : symbols)
    symbol.name = names[symbol.name] = fmt::format("{}.{}", inputs.entryPoint, symbol.name);
  const Path dataObject = inputs.workFolder / "data.o";
  writeDataObject(dataObject, inputs.architecture, symbols, {});

  const MappedFile data(dataObject, ErrorKind::Environment);
  const std::string code = withOwnSymbols(mergeObjects(inputs), inputs, names);
  // The members' names differ between models too, for those who unpack archives to merge them.
  writeArchive(library,
               {{code, inputs.entryPoint + ".o"}, {data.text(), inputs.entryPoint + ".data.o"}});
  return footprintOf({code, data.text()}, inputs.objects);
}

} // namespace modelc::llvmgen
