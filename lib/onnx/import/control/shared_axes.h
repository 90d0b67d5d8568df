// Lets inputs whose axes share a name differ in size, unless the branch that runs reads both.
// Merged decoders need this: the first call passes an empty cache, whose axis has the same name as
// that of the encoder's frames.
#pragma once

#include "onnx/file/source_model.h"

#include <set>

namespace modelc {

/// The names that the main graph reads whichever branches run. Taking a shape does not count as
/// reading, nor does a conversion whose result only some branches read.
std::set<std::string> namesAlwaysRead(const SourceGraph &graph);

/// Whether the node only takes the shape of its input.
bool readsOnlyShape(const SourceNode &node);
/// Whether the node only converts its input's type. Float16 converters put one after each input.
bool onlyConverts(const SourceNode &node);

/// An input that only some branches read gets its own symbols. Where it is read, its axes are
/// checked against those of earlier inputs, and it is replaced by a view that has their symbols.
/// Shapes and indices then simplify as if each name had one symbol.
class SharedAxes {
public:
  /// `names` has one for each axis, which is empty if the model fixes it.
  void declare(const Value &input, const std::vector<std::string> &names, bool isAlwaysRead);

  /// Whether `value` is an input that has not been read yet.
  bool isUnread(const Value &value) const { return unread.contains(value); }
  /// Returns the input's shape in the shared symbols, and adds the equalities that this requires.
  Shape read(const Value &input, std::vector<Requirement> &requirements);

  /// Marks `converted`, the result of converting `input`, as unread too.
  void passOn(const Value &input, const Value &converted) {
    unread.emplace(converted, unread.at(input));
  }

  void setView(const Value &input, const Value &view) { views.emplace(input, view); }
  /// `value` itself if it has no view.
  Value viewOf(const Value &value) const;

private:
  struct Axis {
    Expr extent;
    std::string input;
  };

  std::unordered_map<Value, std::vector<std::string>> unread;
  /// For each name, the first axis that was read.
  std::map<std::string, Axis> axes;
  std::unordered_map<Value, Value> views;
};

} // namespace modelc
