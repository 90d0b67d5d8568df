// Classifies a handwritten digit through the C++ interface. PREFIX is where modelc is installed:
//
//   modelc compile examples/digits/digits.onnx -o out/digits.so
//   c++ -std=c++20 examples/cpp/classify.cpp -I PREFIX/include -I out "$PWD/out/digits.so"
//   ./a.out
#include "digits.h"

#include <modelc/modelc.hpp>

#include <algorithm>
#include <iostream>

int main() try {
  constexpr std::string_view drawing = "   ##   "
                                       "  #++#  "
                                       " +#  #+ "
                                       " +#  #+ "
                                       " +#  #+ "
                                       " +#  #+ "
                                       "  #++#  "
                                       "   ##   ";
  std::vector<float> image;
  for (const char mark : drawing)
    image.push_back(mark == '#' ? 1.0F : mark == '+' ? 0.5F : 0.0F);

  const modelc::Model model(digits_get_api);
  modelc::Context context(model, {.threads = 1});
  const std::vector<modelc::Tensor> outputs = context.run({{image, {1, 1, 8, 8}}});

  const std::span probabilities = outputs[0].elements<float>();
  const auto best = std::ranges::max_element(probabilities);
  std::cout << "digit " << best - probabilities.begin() << ", with probability " << *best << "\n";
} catch (const modelc::Error &error) {
  std::cerr << "error: " << error.what() << "\n";
  return 1;
}
