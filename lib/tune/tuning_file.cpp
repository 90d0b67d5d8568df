#include "tune/tuning_file.h"

#include "driver/output_files.h"
#include "support/file_formats.h"
#include "support/text.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>
#include <cstring>

namespace modelc {
namespace {

namespace fs = std::filesystem;
/// Its objects keep their keys sorted.
using Json = nlohmann::json;

constexpr const char *versionField = "tuning_format";
constexpr int formatVersion = 1;

/// The parser takes UTF-8 and UTF-16, which Windows PowerShell writes, and skips their mark.
Json parseText(std::string_view text) {
  const bool isBigEndian = text.starts_with("\xfe\xff");
  if (!isBigEndian && !text.starts_with("\xff\xfe"))
    return Json::parse(text);
  std::u16string units(text.size() / 2, 0);
  std::memcpy(units.data(), text.data(), 2 * units.size());
  if (isBigEndian)
    std::ranges::transform(units, units.begin(), std::byteswap<char16_t>);
  return Json::parse(units);
}

Json parseDocument(std::string_view text) {
  if (text.empty())
    throw usageError("the tuning file is empty");
  try {
    return parseText(text);
  } catch (const Json::exception &error) {
    if (text.contains("\n<<<<<<< "))
      throw usageError("the tuning file has a merge conflict")
          .withNote("keep either side, or the kernels of both");
    if (const auto format = recognizeFormat(text); format && !format->unwrapping.empty())
      throw usageError("this is {}, not a tuning file", format->description)
          .withNote(std::string(format->unwrapping));
    // The library's own words lie between its error code and a quotation of the text.
    std::string_view cause = error.what();
    cause = cause.substr(0, cause.find("; last read"));
    throw usageError("this is not a tuning file, or it is damaged: {}",
                     cause.substr(cause.find("] ") + 2));
  }
}

void checkVersion(const Json &document) {
  if (!document.is_object() || !document.contains(versionField))
    throw usageError("this is not a tuning file: it has no '{}'", versionField);
  if (document[versionField] != formatVersion)
    throw usageError("the tuning file has format {}, and this modelc reads format {}",
                     document[versionField].dump(), formatVersion)
        .withNote("use the modelc that wrote it");
}

/// `place` names the object in a message. A field that is not required may be missing.
template <class T>
T fieldOf(const Json &object, const char *name, std::string_view place, bool isRequired = true) {
  if (!object.is_object() || (isRequired && !object.contains(name)))
    throw usageError("the tuning file is damaged: {} has no '{}'", place, name);
  try {
    return object.value(name, T());
  } catch (const Json::type_error &) {
    throw usageError("the tuning file is damaged: in {}, '{}' cannot be of type {}", place, name,
                     object[name].type_name());
  }
}

TunedCpu cpuFrom(const Json &object, const std::string &name) {
  const std::string place =
      fmt::format("the {} '{}'", isGpu(name) ? "GPU" : "CPU", printable(name));
  TunedCpu cpu{fieldOf<std::string>(object, "measured_on", place)};
  for (const auto &[key, kernel] : fieldOf<Json::object_t>(object, "kernels", place)) {
    const std::string where = fmt::format("the kernel '{}'", printable(key));
    cpu.kernels[key] = {fieldOf<std::string>(kernel, "schedule", where),
                        fieldOf<std::string>(kernel, "description", where, false),
                        fieldOf<int64_t>(kernel, "threads", where, false),
                        fieldOf<int64_t>(kernel, "tried", where, false)};
  }
  return cpu;
}

struct Contents {
  /// With any fields that this modelc does not know.
  Json document;
  TuningFile cpus;
};

Contents read(const Path &file) {
  const MappedFile mapped(file, ErrorKind::Usage);
  try {
    Contents contents{.document = parseDocument(mapped.text())};
    checkVersion(contents.document);
    for (const auto &[name, cpu] : fieldOf<Json::object_t>(contents.document, "cpus", "it"))
      contents.cpus[name] = cpuFrom(cpu, name);
    for (const auto &[name, gpu] : fieldOf<Json::object_t>(contents.document, "gpus", "it", false))
      contents.cpus[name] = cpuFrom(gpu, name);
    return contents;
  } catch (const Error &error) {
    throw error.within(file.string());
  }
}

Contents readOrStart(const Path &file, const std::string &cpu, const std::string &machine) {
  if (std::error_code ignored; !fs::exists(file, ignored) || fs::file_size(file, ignored) == 0)
    return {.document = {{versionField, formatVersion}, {"cpus", Json::object()}}};
  try {
    Contents contents = read(file);
    if (contents.cpus.contains(cpu) && contents.cpus[cpu].measuredOn != machine)
      throw usageError("{}: its schedules for {} were measured on another {}, {}, and this is {}",
                       file.string(), cpu, isGpu(cpu) ? "machine" : "CPU",
                       printable(contents.cpus[cpu].measuredOn), machine);
    return contents;
  } catch (const Error &error) {
    throw error.withNote("it is left as it is; name another file with -o");
  }
}

/// A link is followed, so that it stays one.
Path targetOf(const Path &file) {
  std::error_code failure;
  const Path target = fs::weakly_canonical(fs::absolute(file), failure);
  return failure ? fs::absolute(file) : target;
}

} // namespace

TuningFile readTuningFile(const Path &file) { return read(file).cpus; }

TuningFile readForUpdate(const Path &file, const std::string &cpu, const std::string &machine) {
  return readOrStart(file, cpu, machine).cpus;
}

void updateTuningFile(const Path &file, const std::string &cpu, const TunedCpu &tuned) {
  const Path target = targetOf(file);
  createDirectories(target.parent_path());
  const FolderLock turn(target.parent_path(), FolderLock::Wait::Yes);

  Json kernels = Json::object();
  for (const auto &[key, kernel] : tuned.kernels)
    kernels[key] = {{"schedule", kernel.schedule},
                    {"description", kernel.description},
                    {"threads", kernel.threads},
                    {"tried", kernel.tried}};
  Json document = readOrStart(file, cpu, tuned.measuredOn).document;
  document[isGpu(cpu) ? "gpus" : "cpus"][cpu].merge_patch(
      {{"measured_on", tuned.measuredOn}, {"kernels", kernels}});

  const TemporaryDirectory staging(target.parent_path());
  // Names in a model need not be valid UTF-8.
  writeFile(staging / "tuning", document.dump(2, ' ', true, Json::error_handler_t::replace) + "\n");
  if (std::error_code ignored; fs::exists(target, ignored))
    fs::permissions(staging / "tuning", fs::status(target, ignored).permissions(), ignored);
  renameFile(staging / "tuning", target);
}

} // namespace modelc
