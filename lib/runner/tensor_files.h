// Reads the input tensors that the command line names, and writes a run's outputs to files.
#pragma once

#include "ir/tensor/tensor.h"
#include "support/files.h"

namespace modelc {

enum class TensorFormat : uint8_t { Npy, Protobuf };

/// Reads a .npy file or a TensorProto.
Tensor readTensorFile(const Path &file);

/// Reads an ONNX test folder's `side`_0.pb, `side`_1.pb, ..., of which there must be one per name.
/// `side` is "input" or "output".
std::vector<Tensor> readTestData(const Path &folder, std::string_view side,
                                 std::span<const std::string> names);

/// Reads each NAME=FILE, and the arrays of each FILE.npz that have one of the `names`, in the order
/// of those. Each name must be given once.
std::vector<Tensor> readNamedInputs(std::span<const std::string> arguments,
                                    std::span<const std::string> names);

/// Writes output_0, output_1, ... into `folder`, creating it if need be.
void writeOutputs(const Path &folder, TensorFormat format, std::span<const std::string> names,
                  std::span<const Tensor> outputs);

} // namespace modelc
