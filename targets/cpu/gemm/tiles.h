// Covers a product with register tiles, in an order that suits the cache, and runs the epilogue on
// each. A subclass computes one tile's sums.
#pragma once

#include "cpu/gemm/register_tile.h"
#include "fusion/gemm.h"
#include "kernel/kernel_builder.h"

namespace modelc::cpu {

/// How far ahead a product of one row fetches its weights. The hardware stops at each page's end.
inline constexpr int64_t prefetchBytes = 4096;

class Tiles {
public:
  /// Where a tile is.
  struct Place {
    Indices batch;
    Expr tile;
    Expr panel;
    /// If set, `prefetchParts` tiles prefetch the next panel between them, and this is one's part.
    Expr prefetchPart;
    Expr prefetchParts;
  };
  /// Called before the tiles of a panel, with its batch and its number.
  using PanelStart = std::function<void(const Indices &, const Expr &)>;

  Tiles(KernelBuilder &b, Gemm gemm, Tile tile) : b(b), gemm(std::move(gemm)), tile(tile) {}
  Tiles(const Tiles &) = delete;
  Tiles &operator=(const Tiles &) = delete;
  virtual ~Tiles() = default;

  Expr tileCount() const { return ceilDiv(gemm.rowCount(), tile.rows); }
  Expr panelCount() const { return ceilDiv(gemm.columnCount(), tile.width()); }

  void emit(const Place &place);
  /// The whole right operand stays in cache while the rows pass by once.
  void streamRows();
  /// A block of rows stays in cache while the panels pass by.
  void streamPanels(int64_t lhsElementBytes, const Caches &caches, const PanelStart &start = {});

protected:
  /// The sums of a tile, row by row. Each row has an index for each of the batches and the rows.
  virtual Exprs accumulate(const Place &place, const std::vector<Indices> &rows) = 0;
  virtual Expr cyclesToAccumulate() const = 0;

  KernelBuilder &b;
  Gemm gemm;
  Tile tile;

private:
  Expr cyclesPerTile() const;
  void emit(const Place &place, int height);
  void emitEpilogue(const std::vector<Indices> &rows, const Exprs &sums, const Expr &panel,
                    const Expr &columnsInPanel);
};

} // namespace modelc::cpu
