#include "runner/compiled_library.h"

#include "ir/tensor/dlpack_types.h"
#include "support/file_formats.h"

#include <nlohmann/json.hpp>

#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <cstring>

namespace modelc {
namespace {

constexpr const char *entryPoint = "modelc_get_api";

#ifdef __x86_64__
constexpr int nativeMachine = EM_X86_64;
#else
constexpr int nativeMachine = EM_AARCH64;
#endif

Error notOurs(const Path &path, std::string_view contents = {}) {
  Error error = modelError("{}: this is not a library compiled by modelc", path.string());
  if (const std::optional<FileFormat> format = recognizeFormat(contents)) {
    if (format->isOtherLibrary)
      return modelError("{}: this is {}, and only a shared library can be loaded", path.string(),
                        format->description)
          .withNote("compile the model to a NAME.so for this machine");
    error = modelError("{}: this is {}, not a library compiled by modelc", path.string(),
                       format->description);
    if (!format->unwrapping.empty())
      return error.withNote(std::string(format->unwrapping));
  }
  return error.withNote("'modelc compile MODEL.onnx' makes one");
}

template <class T> T readAt(std::string_view bytes, uint64_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

/// Whether an ELF file holds all that its headers describe.
bool isWhole(std::string_view bytes) {
  const auto holds = [&](uint64_t offset, uint64_t count) {
    return offset <= bytes.size() && count <= bytes.size() - offset;
  };
  if (!holds(0, sizeof(Elf64_Ehdr)))
    return false;
  const auto header = readAt<Elf64_Ehdr>(bytes, 0);
  if (!holds(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)) ||
      !holds(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)))
    return false;
  for (size_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = readAt<Elf64_Phdr>(bytes, header.e_phoff + (i * sizeof(Elf64_Phdr)));
    if (!holds(segment.p_offset, segment.p_filesz))
      return false;
  }
  // An interrupted copy may have its full size but end in zeros, where the section headers should
  // be.
  return header.e_shnum == 0 ||
         readAt<Elf64_Shdr>(bytes, header.e_shoff + ((header.e_shnum - 1) * sizeof(Elf64_Shdr)))
                 .sh_type != SHT_NULL;
}

} // namespace

/// Catches what dlopen handles badly: it crashes on a truncated library, runs the initializers of a
/// foreign one, and calls one of another architecture missing.
bool isLoadable(const Path &path) {
  const MappedFile file(path, ErrorKind::Model);
  const std::string_view bytes = file.text();
  if (!bytes.starts_with(ELFMAG))
    throw notOurs(path, bytes);
  if (!isWhole(bytes))
    throw modelError("{}: the library is truncated", path.string())
        .withNote("copy or compile it again");
  if (!bytes.contains(entryPoint))
    throw notOurs(path);
  return readAt<Elf64_Ehdr>(bytes, 0).e_machine == nativeMachine;
}

bool looksLikeLibrary(const Path &path) {
  return MappedFile(path, ErrorKind::Model).text().starts_with(ELFMAG);
}

std::string graphJsonOf(const Path &library) {
  if (isLoadable(library))
    return std::string(CompiledLibrary(library).graphJson());
  // The library cannot be loaded, so search its bytes. The JSON starts with this field, and lies
  // before the weights.
  const MappedFile file(library, ErrorKind::Model);
  const size_t field = file.text().find("\"format_version\"");
  const size_t start = field == std::string_view::npos ? field : file.text().rfind('{', field);
  if (start == std::string_view::npos)
    throw notOurs(library);
  return std::string(file.text().substr(start, file.text().find('\0', start) - start));
}

CompiledLibrary::CompiledLibrary(const Path &path) : file(path) {
  if (!isLoadable(path))
    throw environmentError("{}: the library was compiled for another architecture", path.string())
        .withNote("compile it without --triple to run it on this machine");
  // Given a bare name, dlopen would search the system's folders.
  void *opened = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!opened)
    throw environmentError("cannot load {}", dlerror());
  handle = {opened, dlclose};

  const auto getApi = reinterpret_cast<decltype(&modelc_get_api)>(dlsym(opened, entryPoint));
  if (!getApi)
    throw notOurs(path);
  table = getApi(MODELC_ABI_VERSION);
  if (!table)
    throw modelError("{}: the library was compiled by an older modelc", path.string())
        .withNote("compile it again");
  inputPorts = describePorts(MODELC_INPUT);
  outputPorts = describePorts(MODELC_OUTPUT);
  statePorts = describePorts(MODELC_STATE);
}

std::vector<PortInfo> CompiledLibrary::describePorts(ModelcSide side) const {
  std::vector<PortInfo> ports;
  for (size_t index = 0; index < table->port_count(side); ++index) {
    ModelcPort port = {.size = sizeof port};
    invariant(table->describe_port(side, index, &port, nullptr) == MODELC_OK, "a port is missing");
    const std::optional<DType> type = fromDlpack(port.dtype);
    if (!type)
      throw modelError("{}: '{}' has a type that this modelc is too old to know", file.string(),
                       port.name)
          .withNote("use the modelc that compiled it");
    PortInfo &info = ports.emplace_back(port.name, *type);
    info.isOwned = port.owned_by_context != 0;
    info.isString = port.is_string != 0;
    for (int64_t i = 0; i < port.rank; ++i) {
      ModelcAxis axis = {.size = sizeof axis};
      invariant(table->describe_axis(side, index, i, &axis, nullptr) == MODELC_OK,
                "an axis is missing");
      info.axes.emplace_back(axis.text, axis.extent < 0, axis.min, axis.max);
    }
  }
  return ports;
}

bool CompiledLibrary::usesGpu() const {
  return std::ranges::any_of(
      nlohmann::json::parse(graphJson()).value("partitions", nlohmann::json::array()),
      [](const nlohmann::json &partition) { return partition.at("device") == "cuda"; });
}

std::string CompiledLibrary::target() const {
  return nlohmann::json::parse(graphJson()).value("target", "cpu");
}

std::string CompiledLibrary::precision() const {
  return nlohmann::json::parse(graphJson()).value("precision", "fp32");
}

std::vector<std::string> CompiledLibrary::cpuLevels() const {
  return nlohmann::json::parse(graphJson())
      .value("/provenance/cpu_levels"_json_pointer, std::vector<std::string>());
}

std::optional<std::string> CompiledLibrary::bestCpuLevel() const {
  const bool knowsLevels = table->size > offsetof(ModelcApi, best_cpu_level);
  const char *name = knowsLevels ? table->best_cpu_level() : nullptr;
  return name ? std::optional<std::string>(name) : std::nullopt;
}

} // namespace modelc
