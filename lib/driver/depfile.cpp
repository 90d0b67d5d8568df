#include "driver/depfile.h"

#include "support/text.h"

#include <set>

namespace modelc {
namespace {

namespace fs = std::filesystem;

Path resolved(const Path &path) {
  std::error_code failure;
  const Path real = fs::weakly_canonical(fs::absolute(path), failure);
  return failure ? path : real;
}

std::string escaped(const Path &path) {
  std::string text;
  for (const char c : path.string()) {
    if (c == '\n' || c == '\r')
      throw usageError("--depfile cannot name '{}'", printable(path.string()));
    if (c == ' ' || c == '#' || c == ':' || c == '$')
      text += c == '$' ? '$' : '\\';
    text += c;
  }
  return text;
}

} // namespace

std::string dependencyRule(const Path &target, const std::vector<Path> &sources) {
  std::string rule = escaped(target) + ":";
  // An empty rule for each source keeps Make from failing once that file is deleted.
  std::string emptyRules;
  std::set<Path> listed;
  for (const Path &source : sources) {
    if (listed.insert(source).second) {
      rule += " \\\n  " + escaped(source);
      emptyRules += escaped(source) + ":\n";
    }
  }
  return rule + "\n" + emptyRules;
}

void checkDepfile(const Path &file, const Path &library, std::vector<Path> sources) {
  for (const char *extension : {".so", ".h", ".cu", ".graph.json"})
    sources.push_back(Path(library).replace_extension(extension));
  for (const Path &other : sources)
    if (resolved(other) == resolved(file))
      throw usageError("--depfile {} would overwrite '{}'", file.string(), other.string());
}

void writeDepfile(const Path &file, std::string_view rule) {
  // A rename would replace a link or a device, such as /dev/stdout.
  std::error_code ignored;
  if (const fs::file_status status = fs::symlink_status(file, ignored);
      fs::exists(status) && !fs::is_regular_file(status)) {
    writeFile(file, rule);
    return;
  }
  const Path folder = fs::absolute(file).parent_path();
  createDirectories(folder);
  const TemporaryDirectory staging(folder);
  writeFile(staging / "rule", rule);
  renameFile(staging / "rule", file);
}

} // namespace modelc
