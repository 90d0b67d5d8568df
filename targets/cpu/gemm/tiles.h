// Covers a product with register tiles, in an order that suits the cache, and runs the epilogue on
// each. A subclass computes one tile's sums.
#pragma once

#include "cpu/gemm/register_tile.h"
#include "fusion/gemm.h"
#include "kernel/kernel_builder.h"

namespace modelc::cpu {

/// Prefetches `length` elements of streamed weights, from `start` on.
void prefetchStretch(KernelBuilder &b, const Value &weights, const Expr &start, int64_t length,
                     const Prefetching &how);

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
  Tiles(KernelBuilder &b, Gemm gemm, Tile tile) : b(b), gemm(std::move(gemm)), tile(tile) {}
  Tiles(const Tiles &) = delete;
  Tiles &operator=(const Tiles &) = delete;
  virtual ~Tiles() = default;

  bool hasOneRow() const { return tile.rows == 1; }
  Expr columnCount() const { return gemm.columnCount(); }
  Expr tileCount() const { return ceilDiv(gemm.rowCount(), tile.rows); }
  Expr panelCount() const { return ceilDiv(gemm.columnCount(), tile.width()); }

  /// Applies to the tiles that are emitted afterwards, if the epilogue has one store.
  void changeStore(const std::function<void(Store &)> &change) { change(gemm.epilogue.front()); }

  void emit(const Place &place);
  /// Some neighbouring tiles.
  struct Range {
    Expr first;
    Expr count;
  };
  /// The tiles of `range` in one panel. Those of the whole `block` prefetch the next between them.
  void emitRange(const Indices &batch, const Expr &panel, const Range &range, const Range &block);
  /// The whole right operand stays in cache while the rows pass by once.
  void streamRows();
  /// A block of rows stays in cache while the panels of these products pass by. They must have the
  /// same rows. Those of one width go through each panel in order, and need the same tile.
  static void streamPanels(std::span<const std::unique_ptr<Tiles>> products, const Caches &caches);

protected:
  /// The sums of a tile, row by row. Each row has an index for each of the batches and the rows.
  virtual Exprs accumulate(const Place &place, const std::vector<Indices> &rows) = 0;
  virtual Expr cyclesToAccumulate() const = 0;
  virtual int64_t lhsElementBytes() const { return byteSize(gemm.lhs.dtype()); }
  /// Enough to make up for startPanel().
  virtual int64_t fewestTilesPerTask() const { return 2; }
  /// Comes before the tiles of a streamed panel.
  virtual void startPanel(const Indices & /*batch*/, const Expr & /*panel*/) {}

  /// Where each row starts in a left operand that is a plain load.
  Exprs startsOf(const std::vector<Indices> &rows);

  /// A panel of weights, as a tile goes through it.
  struct Steps {
    Expr count;
    int64_t length;
    /// How many the loop takes in each round.
    int64_t unrolled = 1;
  };
  /// In each round, a tile fetches a little of its share of the panel that starts at `next`.
  void prefetchNextPanel(const Place &place, const Value &weights, const Expr &next,
                         const Steps &steps, const Expr &done, const Caches &caches);

  KernelBuilder &b;
  Gemm gemm;
  Tile tile;

private:
  Expr cyclesPerTile() const;
  Expr tilesPerBlock(const Expr &blocks) const { return ceilDiv(tileCount(), max(blocks, 1)); }
  void emit(const Place &place, const Expr &firstRow, int height);
  void emitEpilogue(const std::vector<Indices> &rows, const Exprs &sums, const Expr &panel,
                    const Expr &columnsInPanel);

  /// Whether the last few tiles may share their rows evenly. Not if a caller picks tiles by row.
  bool evensLastTiles = false;
};

/// One way to compute a product in tiles, with its operands prepared.
struct Tiling {
  /// For the plan, and for its kernel.
  std::string schedule;
  std::string kernelName;
  Tile tile;
  Expr guard = true;
  bool streamsRows = false;
  std::function<std::unique_ptr<Tiles>(KernelBuilder &)> makeTiles;
};

/// The one for the fewest rows, and the one for the rest.
using Tilings = std::array<Tiling, 2>;

} // namespace modelc::cpu
