#include "models/random_bytes.h"

namespace modelc::test {

Tensor randomBytes(DType type, const Extents &extents, std::mt19937 &random) {
  Tensor tensor(type, extents);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const int64_t step = random() % 2 ? random() % 256 : random() % 2 * 255;
    tensor.set(i, Scalar::ofInteger(lowestValue(type).integer() + step));
  }
  return tensor;
}

Model quantizedModel(const std::string &text) {
  std::mt19937 random(1);
  ImportOptions options;
  for (const Value &input : importModelText(text).inputs)
    if (input.name().starts_with('w') && !isFloat(input.dtype()))
      options.constants.emplace(input.name(),
                                randomBytes(input.dtype(), *staticExtents(input.shape()), random));
  return parseModel(text, options);
}

void checkOnBytes(const Model &model, const Targets &targets,
                  const std::vector<DimensionValues> &sizes) {
  std::mt19937 random(2);
  std::vector<Tensors> runs;
  for (const DimensionValues &dimensions : sizes)
    for (Tensor &tensor : runs.emplace_back(seededInputs(model, dimensions)))
      if (!isFloat(tensor.dtype()))
        tensor = randomBytes(tensor.dtype(), tensor.extents(), random);
  checkOnInputs(model, targets, runs);
}

} // namespace modelc::test
