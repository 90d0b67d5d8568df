// The microkernel: the sums of one register tile of a product, over the whole K axis.
#pragma once

#include "cpu/gemm/gemm_operands.h"
#include "cpu/gemm/tiles.h"

namespace modelc::cpu {

class Microkernel final : public Tiles {
public:
  Microkernel(KernelBuilder &b, const PlainGemm &problem, Panels panels, Tile tile,
              const Machine &machine);

private:
  Exprs accumulate(const Place &place, const std::vector<Indices> &rows) override;
  Expr cyclesToAccumulate() const override;

  /// The extents of the loops over K. The last counts groups: what one instruction takes.
  Shape groupExtents() const;
  Expr panelSize() const;
  Expr rhsVector(const Place &place, int vector, const Indices &k, const Expr &offset) const;
  Expr multiplyAdd(const Expr &sum, const Expr &lhsOffset, const Expr &right) const;
  void prefetchNextPanel(const Place &place, const Expr &panelStart, const Expr &groupsDone);

  DotInstruction instruction;
  Panels panels;
  int64_t cacheLineBytes;
  int64_t unrolledGroups;
  /// The loops over K, with neighbours merged where the left operand allows.
  Shape kExtents;
  Exprs kStrides;
};

} // namespace modelc::cpu
