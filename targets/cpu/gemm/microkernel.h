// The microkernel: the sums of one register tile of a product, over the whole K axis.
#pragma once

#include "cpu/gemm/gemm_operands.h"
#include "cpu/gemm/tiles.h"

namespace modelc::cpu {

class Microkernel : public Tiles {
public:
  Microkernel(KernelBuilder &b, const PlainGemm &problem, Panels panels, Tile tile,
              const Machine &machine);

protected:
  /// The panels in memory, which the tiles prefetch. Undefined if they have another form.
  Panels streamed;

private:
  Exprs accumulate(const Place &place, const std::vector<Indices> &rows) override;
  Expr cyclesToAccumulate() const override;

  /// The columns of the right operand that one register takes, and where they start.
  struct Piece {
    Expr firstColumn;
    Expr start;
  };
  int columnsPerPiece() const { return tile.lanes / problem.piecesPerVector(); }
  std::vector<Piece> piecesAt(const Place &place) const;
  Expr rhsVector(const Place &place, const Piece &piece, const Expr &group) const;
  Expr lhsGroup(std::span<const Expr> rowStarts, const Expr &offset) const;
  Exprs joinPieces(const Exprs &sums, size_t rows);
  void prefetch(const Place &place, const std::vector<Piece> &pieces, const Expr &groupsDone);

  PlainGemm problem;
  Panels panels;
  Caches caches;
  KLoops kLoops;
  int64_t unrolledGroups;
};

/// Widens each streamed panel to float32 in scratch, once for all its tiles. In registers each tile
/// would convert the weights again, partly in the units that multiply.
class WideningMicrokernel final : public Microkernel {
public:
  /// Fills the scratch with a panel of a batch, as [K, column].
  using Widen = std::function<void(const Value &scratch, const Indices &batch, const Expr &panel)>;

  /// `source` has the panels that it widens, unless they are in blocks.
  WideningMicrokernel(KernelBuilder &b, const PlainGemm &problem, const Expr &depth, Tile tile,
                      const Machine &machine, Widen widen, Panels source = {})
      : WideningMicrokernel(
            b, problem,
            b.local("panel", DType::Float32, depth * tile.width(), LocalBuffer::Space::Scratch),
            tile, machine, std::move(widen)) {
    streamed = std::move(source);
  }

private:
  WideningMicrokernel(KernelBuilder &b, const PlainGemm &problem, const Value &scratch, Tile tile,
                      const Machine &machine, Widen widen)
      : Microkernel(b, problem, {scratch, problem.gemm.rhs, tile.width(), true}, tile, machine),
        scratch(scratch), widen(std::move(widen)) {}

  int64_t fewestTilesPerTask() const override { return 32; }
  void startPanel(const Indices &batch, const Expr &panel) override {
    widen(scratch, batch, panel);
  }

  Value scratch;
  Widen widen;
};

} // namespace modelc::cpu
