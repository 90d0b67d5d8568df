#include "cuda/simulator/tensor_cores.h"

#include <cstring>
#include <type_traits>

namespace modelc::cuda::simulation {
namespace {

constexpr int rows = 16, columns = 8, kWords = 8;

constexpr bool isOfBytes(OperandType type) {
  return type == OperandType::Int8 || type == OperandType::UInt8;
}

/// Integer sums wrap.
template <OperandType type> using Sum = std::conditional_t<isOfBytes(type), unsigned, float>;

template <OperandType type> Sum<type> elementOf(unsigned word, int part, bool isOnLeft) {
  if constexpr (isOfBytes(type)) {
    const unsigned char byte = word >> (8 * part);
    return type == OperandType::UInt8 && isOnLeft ? byte : (byte ^ 0x80U) - 0x80U;
  } else if constexpr (type == OperandType::Tf32) {
    return floatFromBits(word & ~0x1fffU);
  } else {
    const unsigned short bits = word >> (16 * part);
    return type == OperandType::Float16 ? widenFloat16(bits) : floatFromBits(bits * 0x10000U);
  }
}

template <OperandType type> void multiply(const std::array<MatrixProduct, lanesPerWarp> &lanes) {
  constexpr int perWord = type == OperandType::Tf32 ? 1 : isOfBytes(type) ? 4 : 2;
  constexpr int kExtent = kWords * perWord;
  // Decoding in a loop of its own lets the compiler use vectors.
  unsigned words[kWords][rows + columns];
  for (int lane = 0; lane < lanesPerWarp; ++lane) {
    for (int word = 0; word < 6; ++word) {
      const Place place = word < 4 ? placeInLhs(lane, word) : placeInRhs(lane, word - 4);
      words[place.position][place.line + (word < 4 ? 0 : rows)] = lanes[lane].operands[word];
    }
  }
  Sum<type> elements[kExtent][rows + columns];
  for (int k = 0; k < kExtent; ++k)
    for (int line = 0; line < rows + columns; ++line)
      elements[k][line] = elementOf<type>(words[k / perWord][line], k % perWord, line < rows);

  Sum<type> products[columns][rows] = {};
  for (int column = 0; column < columns; ++column)
    for (const auto &slice : elements)
      for (int row = 0; row < rows; ++row)
        products[column][row] += slice[row] * slice[rows + column];
  for (int lane = 0; lane < lanesPerWarp; ++lane)
    for (int sum = 0; sum < 4; ++sum)
      static_cast<Sum<type> *>(lanes[lane].sums)[sum] +=
          products[placeInSums(lane, sum).position][placeInSums(lane, sum).line];
}

} // namespace

void loadMatrices(const std::array<MatrixLoad, lanesPerWarp> &lanes, bool transposes) {
  unsigned short matrices[4][8][8];
  for (int lane = 0; lane < lanesPerWarp; ++lane)
    std::memcpy(matrices[lane / 8][lane % 8], lanes[lane].row, sizeof matrices[0][0]);
  for (int lane = 0; lane < lanesPerWarp; ++lane) {
    const Place low = placeInLoadedMatrix(lane, 0, transposes),
                high = placeInLoadedMatrix(lane, 1, transposes);
    for (int matrix = 0; matrix < 4; ++matrix)
      lanes[lane].words[matrix] = matrices[matrix][low.line][low.position] |
                                  (matrices[matrix][high.line][high.position] * 0x10000U);
  }
}

void multiplyMatrices(const std::array<MatrixProduct, lanesPerWarp> &lanes, OperandType type) {
  using enum OperandType;
  constexpr std::array byType{multiply<Tf32>, multiply<Float16>, multiply<BFloat16>, multiply<Int8>,
                              multiply<UInt8>};
  byType[static_cast<size_t>(type)](lanes);
}

} // namespace modelc::cuda::simulation
