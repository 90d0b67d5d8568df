#include "cpu/conv/integer_winograd_kernel.h"

#include "cpu/conv/winograd_tiles.h"
#include "cpu/gemm/microkernel.h"
#include "cpu/loops/loops_common.h"
#include "cpu/loops/vector_math.h"
#include "ir/expr/index.h"
#include "ir/expr/shape.h"
#include "schedule/point.h"

#include <fmt/format.h>

namespace modelc::cpu {
namespace {

using Streamed = GemmConfig::Streamed;

/// A cache line after each transformed tile and each point's panel. Without it, those that are in
/// use together would fall into one set of the cache.
constexpr int64_t gap = 32;

class IntegerWinograd {
public:
  IntegerWinograd(const Product &conv, const PlainGemm &problem, const WinogradConfig &config,
                  const Machine &machine, OperandPacker &packer)
      : roles(conv.convAxes()), problem(problem), machine(machine), tile(config.gemm.tile),
        streamsTiles(config.gemm.streamed == Streamed::Rows),
        transform(transformOf(conv, config.points)), tiles(conv, transform.outputs()),
        pointsPerTile(config.points * config.points), channel(problem.gemm.reduced.back()),
        panel(axis("panel", ceilDiv(roles.filter.extent(), tile.width()))),
        weights(problem.packRhs(tile, packer)) {
    if (streamsTiles) {
      prepared = packer.uninitialized(DType::Int16, {panelCount() * panelLength()}, "panels");
      packer.prepare(transformWeights(prepared, offsetAlong({roles.group, panel})));
    } else {
      prepared = packer.uninitialized(DType::Int16, {tileCount() * tileLength()}, "tiles");
      packer.prepare(transformImage(prepared, offsetAlong(tiles.axes)));
    }
  }

  Launch build() const {
    KernelBuilder b("int8_winograd");
    streamsTiles ? streamTiles(b) : streamPanels(b);
    return b.finish(expandMath);
  }

private:
  /// Some transformed tiles or panels. The first has this number among all of them.
  struct Transformed {
    Value buffer;
    Expr first = 0;
  };
  /// The sums of a register tile as [tile, point, column], and one tile's as [pixel, column].
  struct Sums {
    Value atPoints;
    Value atPixels;
  };

  Expr tileCount() const { return pointCount(tiles.axes); }
  Expr panelCount() const { return pointCount({roles.group, panel}); }
  Expr tileLength() const { return pointCount({roles.group, channel}) * pointsPerTile + gap; }
  Expr lengthAtPoint() const { return channel.extent() * tile.width() + gap; }
  Expr panelLength() const { return pointsPerTile * lengthAtPoint(); }
  Expr cyclesPerRegisterTile() const { return panelLength() * tile.rows / (2 * tile.lanes); }

  /// Tiles are stored as [tile, group, point, channel].
  Expr offsetOfChannel(const Expr &number, const Expr &group, const Expr &point) const {
    return number * tileLength() + (group * pointsPerTile + point) * channel.extent() + channel;
  }

  Loops transformImage(const Value &buffer, const Expr &number) const {
    // The padded copy. What a tile reads beyond it cancels out of the results that are kept.
    const Value &image = problem.gemm.lhs.source();
    const Shape &shape = image.shape();
    const int64_t side = transform.points();
    Exprs pixels;
    for (int64_t i = 0; i < pointsPerTile; ++i)
      pixels.push_back(image.at(
          flatten({roles.sample, min(tiles.rows.position(i / side), shape[1] - 1),
                   min(tiles.columns.position(i % side), shape[2] - 1), roles.group, channel},
                  shape)));
    Loops loops{.axes = concat(tiles.axes, {roles.group, channel})};
    for (const Expr &value :
         alongBothAxes(pixels, side, std::bind_front(&WinogradTransform::ofImage, transform)))
      loops.stores.push_back(
          {buffer, offsetOfChannel(number, roles.group, loops.stores.size()), value});
    return loops;
  }

  /// Each point gets a panel in the microkernel's layout.
  Loops transformWeights(const Value &buffer, const Expr &number) const {
    const int groupSize = problem.groupSize, columns = 2 * tile.lanes / groupSize;
    const Expr step = axis("step", channel.extent() / groupSize);
    const Expr piece = axis("piece", tile.width() / columns), lane = axis("lane", 2 * tile.lanes);
    const Expr column = min(panel * tile.width() + piece * columns,
                            roundUp(roles.filter.extent(), weights.width) - columns);
    Exprs taps;
    for (int64_t tap = 0; tap < transform.taps() * transform.taps(); ++tap) {
      const Expr k = tap * channel.extent() + step * groupSize;
      const Expr offset = problem.offsetIn(weights, problem.gemm.batches, k, column);
      taps.push_back(cast(DType::Int16, weights.value.at(offset + lane)));
    }
    Loops loops{.axes = {roles.group, panel, step, piece, lane}};
    for (const Expr &value : alongBothAxes(taps, transform.taps(),
                                           std::bind_front(&WinogradTransform::ofTaps, transform)))
      loops.stores.push_back({buffer,
                              (number * pointsPerTile + loops.stores.size()) * lengthAtPoint() +
                                  offsetAlong({step, piece, lane}),
                              value});
    return loops;
  }

  /// Runs a transform at these indices along its first axes.
  void emitPart(KernelBuilder &b, const Loops &loops, const Indices &outer) const {
    const Vectorizer vectorize(2 * tile.lanes, VectorStyle::Simd);
    const Shape extents = extentsOf(loops.axes);
    b.nest("i", {extents.begin() + outer.size(), extents.end() - 1}, [&](const Indices &inner) {
      forEachVector(b, vectorize, extents.back(), [&](const Expr &position, const Expr &active) {
        computePoint(b, vectorize, loops, concat(outer, inner, {position}), active);
      });
    });
  }

  /// Calls `body` with each of a register tile's rows, and with its indices along the tiles' axes.
  void forEachTile(KernelBuilder &b, const Expr &first,
                   const std::function<void(const Expr &, const Indices &)> &body) const {
    b.loop("tile", min(tile.rows, tileCount() - first), [&](const Expr &row) {
      Indices at = unflatten(b.let("number", first + row), extentsOf(tiles.axes));
      for (Expr &index : at)
        index = b.let("i", index);
      body(row, at);
    });
  }

  static Value scratch(KernelBuilder &b, std::string_view name, DType type, const Expr &size) {
    return b.local(name, type, size, LocalBuffer::Space::Scratch);
  }

  Sums makeSums(KernelBuilder &b) const {
    return {scratch(b, "points", DType::Int32, tile.rows * pointsPerTile * tile.width()),
            scratch(b, "pixels", DType::Int32, pointsPerTile * tile.width())};
  }

  void streamTiles(KernelBuilder &b) const {
    const Value image = scratch(b, "tiles", DType::Int16, tile.rows * tileLength());
    const Sums sums = makeSums(b);
    const Expr cycles = cyclesPerRegisterTile() * panelCount();
    forEachInParallel(b, {ceilDiv(tileCount(), tile.rows)}, cycles, [&](const Indices &task) {
      const Expr first = task[0] * tile.rows;
      forEachTile(b, first, [&](const Expr &row, const Indices &at) {
        emitPart(b, transformImage(image, row), at);
      });
      b.nest("panel", extentsOf({roles.group, panel}), [&](const Indices &columns) {
        multiply(b, task[0], columns, {image, first}, {prepared}, sums);
      });
    });
  }

  void streamPanels(KernelBuilder &b) const {
    const Value panels = scratch(b, "panel", DType::Int16, panelLength());
    const Sums sums = makeSums(b);
    const Expr count = ceilDiv(tileCount(), tile.rows);
    const Expr blocks = max(tileCount() / fewestTilesPerPanel, 1);
    const Shape extents = extentsOf({roles.group, panel});
    const Expr cycles = cyclesPerRegisterTile() * (count / blocks);
    forEachInParallel(b, concat({blocks}, extents), cycles, [&](const Indices &task) {
      const Indices columns{task[1], task[2]};
      emitPart(b, transformWeights(panels, 0), columns);
      const Expr first = b.let("first", task[0] * count / blocks);
      b.loop("rows", (task[0] + 1) * count / blocks - first, [&](const Expr &i) {
        multiply(b, first + i, columns, {prepared}, {panels, flatten(columns, extents)}, sums);
      });
    });
  }

  /// Takes one register tile of tiles through the panel that `columns` gives by group and number.
  void multiply(KernelBuilder &b, const Expr &rows, const Indices &columns,
                const Transformed &image, const Transformed &panels, const Sums &sums) const {
    const Expr point = axis("point", pointsPerTile), row = axis("row", tileCount());
    const Expr column = axis("column", tile.width()), weight = variable("weight", DType::Int16);
    const Expr first = rows * tile.rows, sum = problem.gemm.sum;
    PlainGemm atPoint = problem;
    atPoint.gemm = {
        .batches = {axis("panel", panelCount()), point},
        .rows = {row},
        .column = column,
        .reduced = {channel},
        .lhs = image.buffer.at(offsetOfChannel(row - image.first, columns[0], point)),
        .rhs = weight,
        .sum = sum,
        .epilogue = {
            {sums.atPoints, ((row - first) * pointsPerTile + point) * tile.width() + column, sum}}};
    Microkernel microkernel(
        b, atPoint, {.value = panels.buffer, .part = weight, .width = tile.width(), .gap = gap},
        tile, machine);
    const Expr own = flatten(columns, extentsOf({roles.group, panel})) - panels.first;
    b.loop("point", pointsPerTile, [&](const Expr &at) { microkernel.emit({{own, at}, rows, 0}); });

    forEachTile(b, first, [&](const Expr &number, const Indices &at) {
      interpolate(b, sums, number);
      emitEpilogue(b, sums.atPixels, at, columns);
    });
  }

  void interpolate(KernelBuilder &b, const Sums &sums, const Expr &row) const {
    const ExactDivision division(transform);
    const Vectorizer vectorize(tile.lanes, VectorStyle::Simd);
    forEachVector(b, vectorize, tile.width(), [&](const Expr &column, const Expr &) {
      Exprs values;
      for (const int32_t factor : division.factors)
        values.push_back(
            sums.atPoints.at((row * pointsPerTile + values.size()) * tile.width() + column) *
            factor);
      Stores stores;
      for (const Expr &multiple :
           alongBothAxes(values, transform.points(),
                         std::bind_front(&WinogradTransform::ofProducts, transform)))
        stores.push_back(
            {sums.atPixels, stores.size() * tile.width() + column, multiple >> division.shift});
      b.write(vectorize(stores));
    });
  }

  void emitEpilogue(KernelBuilder &b, const Value &sums, const Indices &at,
                    const Indices &columns) const {
    const Gemm &gemm = problem.gemm;
    const Vectorizer vectorize(tile.width(), VectorStyle::Simd);
    const Shape side(2, transform.outputs());
    const Expr filters = roles.filter.extent(), first = columns[1] * tile.width();
    b.nest("pixel", side, [&](const Indices &within) {
      const Expr y = valueAt(tiles.rows.position(within[0]), tiles.axes, at);
      const Expr x = valueAt(tiles.columns.position(within[1]), tiles.axes, at);
      const Indices point{at[0],
                          y,
                          x,
                          columns[0],
                          first + vectorize.lane(),
                          sums.at(flatten(within, side) * tile.width() + vectorize.lane())};
      const auto write = [&](const Expr &active) {
        const Exprs axes =
            concat({roles.sample}, roles.pixels, {roles.group, roles.filter, gemm.sum});
        b.write(vectorize(storesAt(gemm.epilogue, axes, point, active)));
      };
      b.when((y < roles.pixels[0].extent()) & (x < roles.pixels[1].extent()), [&] {
        b.when(
            provablyDivisible(filters, tile.width()) ? true : first + tile.width() <= filters,
            [&] { write(true); }, [&] { write(vectorize.lane() < filters % tile.width()); });
      });
    });
  }

  ConvAxes roles;
  /// Of the direct method. This reads its padded image and its panels of bytes.
  PlainGemm problem;
  const Machine &machine;
  /// A register tile, whose rows are Winograd's tiles.
  Tile tile;
  bool streamsTiles;
  WinogradTransform transform;
  WinogradTiles tiles;
  int64_t pointsPerTile;
  Expr channel;
  /// Within a group.
  Expr panel;
  Panels weights;
  /// The operand that is not streamed, transformed.
  Value prepared;
};

} // namespace

std::string toString(const WinogradConfig &config) {
  return config.points == 0
             ? "direct"
             : fmt::format("winograd of {} points, {}", config.points, toString(config.gemm));
}

WinogradTransform transformOf(const Product &conv, int64_t points) {
  return WinogradTransform::inIntegers(*conv.convAxes().taps[0].extent().asInteger(), points);
}

Recipe buildWinograd(const Product &conv, const PlainGemm &problem, const WinogradConfig &config,
                     const Machine &machine, OperandPacker &packer) {
  const IntegerWinograd schedule(conv, problem, config, machine, packer);
  return {toString(config), [schedule](const Unaligned &) { return schedule.build(); },
          packer.preparations()};
}

} // namespace modelc::cpu
