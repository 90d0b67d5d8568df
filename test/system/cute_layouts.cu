// Compares where the simulator puts the elements of fragments with where CuTe does.
#include "cuda/simulator/tensor_cores.h"

#include <cute/tensor.hpp>

#include <cstdio>

using namespace modelc::cuda::simulation;

namespace {

int compared = 0, different = 0;

void compare(int ours, int theirs) {
  ++compared;
  different += ours != theirs;
}

/// CuTe maps a lane and an element to a column-major position.
template <class Layout> void compareOperand(Place (*placeOf)(int, int), int lines, int perWord) {
  for (int lane = 0; lane < lanesPerWarp; ++lane) {
    for (int element = 0; element < cute::size<1>(Layout{}); ++element) {
      const Place place = placeOf(lane, element / perWord);
      compare(place.line + lines * (place.position * perWord + element % perWord),
              Layout{}(lane, element));
    }
  }
}

template <class Instruction> void compareProduct(int perWord) {
  using Traits = cute::MMA_Traits<Instruction>;
  compareOperand<typename Traits::ALayout>(placeInLhs, 16, perWord);
  compareOperand<typename Traits::BLayout>(placeInRhs, 8, perWord);
  compareOperand<typename Traits::CLayout>(placeInSums, 16, 1);
}

/// CuTe maps a lane and a bit to a bit of the 32 rows that the lanes name.
template <class Instruction> void compareLoad(bool transposes) {
  using Traits = cute::Copy_Traits<Instruction>;
  for (int lane = 0; lane < lanesPerWarp; ++lane) {
    for (int element = 0; element < 8; ++element) {
      const Place place = placeInLoadedMatrix(lane, element % 2, transposes);
      compare(typename Traits::SrcLayout{}(element / 2 * 8 + place.line, place.position * 16),
              typename Traits::DstLayout{}(lane, element * 16));
    }
  }
}

} // namespace

int main() {
  compareProduct<cute::SM80_16x8x16_F32F16F16F32_TN>(2);
  compareProduct<cute::SM80_16x8x16_F32BF16BF16F32_TN>(2);
  compareProduct<cute::SM80_16x8x8_F32TF32TF32F32_TN>(1);
  compareProduct<cute::SM80_16x8x32_S32S8S8S32_TN>(4);
  compareProduct<cute::SM80_16x8x32_S32U8S8S32_TN>(4);
  // sm_75 takes a quarter of the bytes at a time, which lie as the first word of each operand does.
  using Quarter = cute::MMA_Traits<cute::SM75_8x8x16_S32S8S8S32_TN>;
  compareOperand<Quarter::ALayout>(placeInLhs, 8, 4);
  compareOperand<Quarter::BLayout>(placeInRhs, 8, 4);
  compareOperand<Quarter::CLayout>(placeInSums, 8, 1);
  compareLoad<cute::SM75_U32x4_LDSM_N>(false);
  compareLoad<cute::SM75_U16x8_LDSM_T>(true);
  std::printf("%d of %d differ\n", different, compared);
}
