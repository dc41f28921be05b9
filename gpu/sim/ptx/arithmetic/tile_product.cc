// `wmma.mma`, on matrices that lie in registers as tile.h says.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#include "sluice/gpu/sim/ptx/arithmetic/draft.h"
#include "sluice/gpu/sim/ptx/arithmetic/families.h"
#include "sluice/gpu/sim/ptx/arithmetic/formats.h"
#include "sluice/gpu/sim/ptx/arithmetic/integers.h"
#include "sluice/gpu/sim/ptx/arithmetic/lanes.h"
#include "sluice/gpu/sim/ptx/arithmetic/tile.h"

namespace sluice::sim::ptx::arithmetic {
namespace {

// It travels as the instruction's flags.
struct TileProduct {
  // D, A, B and C, which is the order of the operands.
  std::array<Tile, 4> tiles() const {
    const auto tile = [&](TileRole role, uint32_t element) {
      return Tile{kTileShapes[shape], role, static_cast<TileElement>(element)};
    };
    return {tile(TileRole::kSum, d), tile(TileRole::kA, a),
            tile(TileRole::kB, b), tile(TileRole::kSum, c)};
  }

  uint32_t shape : 13;
  uint32_t d : 4, a : 4, b : 4, c : 4;
  uint32_t a_by_columns : 1, b_by_columns : 1;
  uint32_t saturates : 1;
};

// Doubles hold every element, and every sum of integers, exactly.
using TileValues = std::array<double, 512>;

double WidenTileElement(TileElement element, uint32_t bits) {
  switch (element) {
    case TileElement::kF16:
      return F16::Widen(bits);
    case TileElement::kBf16:
      return Bf16::Widen(bits);
    case TileElement::kTf32:
      return F32::Widen(bits & 0xffffe000);
    case TileElement::kU8:
      return static_cast<uint8_t>(bits);
    case TileElement::kS8:
      return static_cast<int8_t>(bits);
    case TileElement::kS32:
      return static_cast<int32_t>(bits);
    default:
      return F32::Widen(bits);
  }
}

// Gives it row by row, and moves `operand` past it.
TileValues ReadTile(const Operands& operands, int& operand, const Tile& tile,
                    bool by_columns) {
  TileValues values;
  for (int i = 0; i < tile.elements(); ++i) {
    const int byte = i * tile.element_bytes();
    const uint32_t word = operands.At<uint32_t>(
        operand + byte / 4 / kWarpSize)[byte / 4 % kWarpSize];
    values[by_columns ? i % tile.rows() * tile.columns() + i / tile.rows()
                      : i] =
        WidenTileElement(tile.element, word >> (byte % 4 * 8));
  }
  operand += tile.registers();
  return values;
}

void MultiplyTiles(const Operands& operands) {
  const auto product = std::bit_cast<TileProduct>(operands.flags);
  const auto [d, a, b, c] = product.tiles();
  int next = d.registers();
  const TileValues left = ReadTile(operands, next, a, product.a_by_columns);
  const TileValues right = ReadTile(operands, next, b, product.b_by_columns);
  TileValues sums = ReadTile(operands, next, c, /*by_columns=*/false);
  const auto [m, n, k] = d.shape;
  for (int row = 0; row < m; ++row) {
    for (int step = 0; step < k; ++step) {
      for (int column = 0; column < n; ++column) {
        sums[row * n + column] +=
            left[row * k + step] * right[step * n + column];
      }
    }
  }
  const auto half = [&](int i) {
    return ResultOf<F16>({}, static_cast<float>(sums[i]));
  };
  for (int i = 0; i < d.registers() * kWarpSize; ++i) {
    uint32_t& word = operands.At<uint32_t>(i / kWarpSize)[i % kWarpSize];
    if (d.element == TileElement::kF16) {
      word = half(2 * i) | half(2 * i + 1) << 16;
    } else if (d.element == TileElement::kF32) {
      word = ResultOf<F32>({}, static_cast<float>(sums[i]));
    } else {
      const auto sum = static_cast<int64_t>(sums[i]);
      word = static_cast<uint32_t>(product.saturates ? ClampToInt32(sum) : sum);
    }
  }
}

}  // namespace

void DecodeTileProduct(Draft& draft) {
  using enum TileElement;
  Opcode& opcode = draft.opcode();
  const std::optional<int> shape = TakeTileShape(opcode);
  if (!shape) return draft.Unimplemented("wmma of that shape");
  draft.TakeOneOf({"mma"});
  draft.TakeOneOf({"sync"});
  draft.TakeOneOf({"aligned"});
  draft.NeedsWholeWarp();
  TileProduct product = {};
  product.shape = *shape;
  product.a_by_columns = draft.TakeOneOf({"row", "col"});
  product.b_by_columns = draft.TakeOneOf({"row", "col"});

  // Factors of .f16 are not named.
  std::array<std::optional<int>, 4> named;
  for (std::optional<int>& element : named) element = TakeTileElement(opcode);
  draft.Require(named[1] && (named[3] || !named[2]),
                "it needs two types or four");
  product.d = named[0].value_or(0);
  product.c = named[named[3] ? 3 : 1].value_or(0);
  if (named[3]) {
    product.a = *named[1];
    product.b = *named[2];
  }
  const std::array<Tile, 4> tiles = product.tiles();
  const auto& [d, a, b, c] = tiles;
  const bool is_integer = a.element == kU8 || a.element == kS8;
  const auto suits = [&](const Tile& sum) {
    return sum.element == (is_integer ? kS32 : kF32) ||
           (sum.element == kF16 && a.element == kF16);
  };
  draft.Require(std::ranges::all_of(tiles, &Tile::is_valid) &&
                    a.element == b.element && suits(c) && suits(d),
                "those types do not go together");
  if (opcode.Take("satfinite")) {
    if (!is_integer) draft.Unimplemented("wmma that saturates floats");
    product.saturates = 1;
  }
  draft.Needs(a.least_target(), 63);
  draft.SetFlags(std::bit_cast<uint32_t>(product));
  draft.AddResult(d.register_type(), VectorOf(d.registers()));
  for (const Tile& tile : {a, b, c}) {
    draft.AddSource(tile.register_type(), VectorOf(tile.registers()));
  }
  draft.Computes(MultiplyTiles);
}

}  // namespace sluice::sim::ptx::arithmetic
