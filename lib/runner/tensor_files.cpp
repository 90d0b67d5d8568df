#include "runner/tensor_files.h"

#include "onnx/file/tensor_file.h"
#include "runner/npy.h"
#include "runner/npz.h"
#include "support/file_formats.h"
#include "support/text.h"

#include <fmt/ranges.h>

#include <map>
#include <unistd.h>

namespace modelc {
namespace {

std::string listing(std::string_view side, std::span<const std::string> names) {
  return names.empty() ? fmt::format("the model has no {}s", side)
                       : fmt::format("the model's {}s are '{}'", side, fmt::join(names, "', '"));
}

/// Both a name and a path may contain '=', so the longest name that fits decides where to split.
std::optional<std::string> nameIn(const std::string &argument, std::span<const std::string> names) {
  std::optional<std::string> best;
  for (const std::string &name : names)
    if (argument.starts_with(name + "=") && (!best || name.size() > best->size()))
      best = name;
  return best;
}

/// Refuses an argument that names no input, unless it is FILE.npz.
void requireArchive(const std::string &argument, std::span<const std::string> names) {
  const size_t equals = argument.find('=');
  const bool isFile = ::access(argument.c_str(), F_OK) == 0;
  if (argument.ends_with(".npz") && (isFile || equals == std::string::npos))
    return;
  if (isFile && hasZipMagic(MappedFile(argument, ErrorKind::Usage).text()))
    return;
  if (equals != std::string::npos)
    throw usageError("the model has no input '{}'", argument.substr(0, equals))
        .withNote(listing("input", names));
  throw usageError("--input takes NAME=FILE, not '{}'", argument)
      .withNote(listing("input", names))
      .withNote("only a .npz archive needs no name");
}

Error notGiven(const std::string &name, std::span<const std::string> names,
               const std::map<Path, NpzFile> &archives) {
  Error error =
      usageError("input '{}' is not given", printable(name)).withNote(listing("input", names));
  for (const auto &[file, archive] : archives)
    error = error.withNote(archive.listing());
  return error.withNote("give each as --input NAME=FILE, or all as --input FILE.npz or --data DIR");
}

} // namespace

Tensor readTensorFile(const Path &file) {
  const MappedFile mapped(file, ErrorKind::Usage);
  if (file.extension() == ".npy" || hasNpyMagic(mapped.text()))
    return readNpy(file);
  try {
    return readTensorProto(file);
  } catch (const Error &) {
    if (recognizeFormat(mapped.text()))
      throw wrongFormat("a .npy file or a TensorProto", mapped.text()).within(file.string());
    throw;
  }
}

std::vector<Tensor> readTestData(const Path &folder, std::string_view side,
                                 std::span<const std::string> names) {
  if (!std::filesystem::is_directory(folder))
    throw usageError("{}: there is no such folder", folder.string());
  const auto fileAt = [&](size_t index) { return folder / fmt::format("{}_{}.pb", side, index); };
  if (std::filesystem::exists(fileAt(names.size())))
    throw usageError("{}: the model has no {} for this file", fileAt(names.size()).string(), side)
        .withNote(listing(side, names));
  std::vector<Tensor> tensors;
  for (const std::string &name : names) {
    const Path file = fileAt(tensors.size());
    if (!std::filesystem::exists(file))
      throw usageError("{}: the file for {} '{}' is missing", file.string(), side, printable(name))
          .withNote("--data takes a folder such as test_data_set_0, or one that holds those");
    tensors.push_back(readTensorFile(file));
  }
  return tensors;
}

std::vector<Tensor> readNamedInputs(std::span<const std::string> arguments,
                                    std::span<const std::string> names) {
  std::map<std::string, Path> files;
  const auto assign = [&](const std::string &name, const Path &file) {
    if (!files.try_emplace(name, file).second)
      throw usageError("input '{}' is given twice", printable(name));
  };
  std::map<Path, NpzFile> archives;
  for (const std::string &argument : arguments) {
    if (const std::optional<std::string> name = nameIn(argument, names)) {
      const Path file = argument.substr(name->size() + 1);
      assign(*name, file);
      if (file.extension() == ".npz")
        archives.try_emplace(file, file);
      continue;
    }
    requireArchive(argument, names);
    const NpzFile &archive = archives.try_emplace(argument, argument).first->second;
    for (const std::string &name : names)
      if (archive.contains(name))
        assign(name, argument);
  }

  std::vector<Tensor> tensors;
  for (const std::string &name : names) {
    if (!files.contains(name))
      throw notGiven(name, names, archives);
    const auto archive = archives.find(files[name]);
    tensors.push_back(archive == archives.end() ? readTensorFile(files[name])
                                                : archive->second.read(name));
  }
  return tensors;
}

void writeOutputs(const Path &folder, TensorFormat format, std::span<const std::string> names,
                  std::span<const Tensor> outputs) {
  createDirectories(folder);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (format == TensorFormat::Npy)
      writeNpy(folder / fmt::format("output_{}.npy", i), outputs[i]);
    else
      writeTensorProto(folder / fmt::format("output_{}.pb", i), outputs[i], names[i]);
  }
}

} // namespace modelc
