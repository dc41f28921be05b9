// How `wmma` spreads a matrix over a warp's registers.
//
// The manual leaves that open, so the engine takes the simplest way, which is
// not a GPU's. The elements fill the first register of each lane in turn, then
// the second, and so on, and repeat if there is room left. Those of A and B are
// in the order of their layout, and those of C and D go row by row.

#ifndef SLUICE_GPU_SIM_PTX_ARITHMETIC_TILE_H_
#define SLUICE_GPU_SIM_PTX_ARITHMETIC_TILE_H_

#include <array>
#include <cstdint>
#include <optional>

#include "sluice/gpu/sim/ptx/arithmetic/form.h"
#include "sluice/gpu/sim/ptx/syntax/opcode.h"

namespace sluice::sim::ptx {

enum class TileElement : uint8_t { kF16, kBf16, kTf32, kU8, kS8, kF32, kS32 };
enum class TileRole : uint8_t { kA, kB, kSum };

// A has `m` rows and `k` columns, and B has `n` columns.
struct TileShape {
  int m;
  int n;
  int k;
};
inline constexpr auto kTileShapes = std::to_array<TileShape>(
    {{16, 16, 16}, {32, 8, 16}, {8, 32, 16}, {16, 16, 8}});

// Gives an index into kTileShapes. Those of doubles and of parts of bytes are
// not among them.
inline std::optional<int> TakeTileShape(Opcode& opcode) {
  return opcode.TakeOneOf({"m16n16k16", "m32n8k16", "m8n32k16", "m16n16k8"});
}

// Gives a TileElement.
inline std::optional<int> TakeTileElement(Opcode& opcode) {
  return opcode.TakeOneOf({"f16", "bf16", "tf32", "u8", "s8", "f32", "s32"});
}

struct Tile {
  int rows() const { return role == TileRole::kB ? shape.k : shape.m; }
  int columns() const { return role == TileRole::kA ? shape.k : shape.n; }
  int elements() const { return rows() * columns(); }

  int element_bytes() const {
    constexpr int kBytes[] = {2, 2, 4, 1, 1, 4, 4};
    return kBytes[static_cast<int>(element)];
  }
  int registers() const {
    if (role != TileRole::kSum && element == TileElement::kF16) return 8;
    return elements() * element_bytes() / 4 / kWarpSize;
  }
  Type register_type() const {
    return element == TileElement::kF32 ? Type::kF32 : Type::kB32;
  }

  bool is_valid() const {
    using enum TileElement;
    if (role != TileRole::kSum) {
      return element < kF32 && (element == kTf32) == (shape.k == 8);
    }
    return element == kF32 ||
           (shape.k == 16 && (element == kF16 || element == kS32));
  }
  int least_target() const {
    if (element == TileElement::kBf16 || shape.k == 8) return 80;
    return element == TileElement::kF16 || element == TileElement::kF32 ? 70
                                                                        : 72;
  }

  TileShape shape;
  TileRole role;
  TileElement element;
};

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_ARITHMETIC_TILE_H_
