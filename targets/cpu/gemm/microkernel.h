// The microkernel: the sums of one register tile of a product, over the whole K axis.
#pragma once

#include "cpu/gemm/gemm_operands.h"
#include "cpu/gemm/tiles.h"

namespace modelc::cpu {

class Microkernel : public Tiles {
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
  Caches caches;
  int64_t unrolledGroups;
  /// The loops over K, with neighbours merged where the left operand allows.
  Shape kExtents;
  Exprs kStrides;
};

/// Widens each streamed panel to float32 in scratch, once for all its tiles. In registers each tile
/// would convert the weights again, partly in the units that multiply.
class WideningMicrokernel final : public Microkernel {
public:
  /// Fills the scratch with a panel of a batch, as [K, column].
  using Widen = std::function<void(const Value &scratch, const Indices &batch, const Expr &panel)>;

  WideningMicrokernel(KernelBuilder &b, const PlainGemm &problem, const Expr &depth, Tile tile,
                      const Machine &machine, Widen widen)
      : WideningMicrokernel(
            b, problem,
            b.local("panel", DType::Float32, depth * tile.width(), LocalBuffer::Space::Scratch),
            tile, machine, std::move(widen)) {}

private:
  WideningMicrokernel(KernelBuilder &b, const PlainGemm &problem, const Value &scratch, Tile tile,
                      const Machine &machine, Widen widen)
      : Microkernel(b, problem, {scratch, problem.gemm.rhs, true}, tile, machine), scratch(scratch),
        widen(std::move(widen)) {}

  void startPanel(const Indices &batch, const Expr &panel) override {
    widen(scratch, batch, panel);
  }

  Value scratch;
  Widen widen;
};

} // namespace modelc::cpu
