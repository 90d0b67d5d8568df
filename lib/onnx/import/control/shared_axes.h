// Lets inputs whose axes share a name differ in size, unless the branch that runs reads both.
// Merged decoders need this: the first call passes an empty cache, whose axis has the same name as
// that of the encoder's frames.
#pragma once

#include "onnx/file/source_model.h"

#include <set>

namespace modelc {

/// The names that the main graph reads whichever branches run. To take a shape is not to read,
/// and nor is a conversion whose result only some branches read.
std::set<std::string> namesAlwaysRead(const SourceGraph &graph);

/// Whether the node only takes the shape of its input.
bool readsOnlyShape(const SourceNode &node);
/// Whether it only converts its input, as tools that make a model float16 do with each of them.
bool onlyConverts(const SourceNode &node);

/// An input that only some branches read has symbols of its own. Where it is read, it must agree
/// with the inputs read before it, and is seen through a view that has their symbols, so that
/// shapes and indices simplify as if there were only one for each name.
class SharedAxes {
public:
  /// `names` has one for each axis, which is empty if the model fixes it.
  void declare(const Value &input, const std::vector<std::string> &names, bool isAlwaysRead);

  /// Whether `value` is an input that has not been read yet.
  bool isUnread(const Value &value) const { return unread.contains(value); }
  /// Returns the shape that the input has from here on, and adds to what must hold for that.
  Shape read(const Value &input, std::vector<Requirement> &requirements);

  /// `converted` is as unread as the input that it comes from.
  void passOn(const Value &input, const Value &converted) {
    unread.emplace(converted, unread.at(input));
  }

  void setView(const Value &input, const Value &view) { views.emplace(input, view); }
  /// `value` itself if it has none.
  Value viewOf(const Value &value) const;

private:
  struct Axis {
    Expr extent;
    std::string input;
  };

  std::unordered_map<Value, std::vector<std::string>> unread;
  /// The first that was read of each name.
  std::map<std::string, Axis> axes;
  std::unordered_map<Value, Value> views;
};

} // namespace modelc
