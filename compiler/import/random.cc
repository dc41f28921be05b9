// Lowers random bits. It is written to be short, not fast.

#include <cstdint>

#include "absl/types/span.h"
#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/import/site.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

using enum ElementType;

// The low (0) or high (1) word of a u64.
Tensor Half(Tensor x, int i) {
  return Convert(x >> ScalarLike(x, 32 * i), kU32);
}

// The u64 with these words.
Tensor Whole(Tensor low, Tensor high) {
  const Tensor upper = Convert(high, kU64);
  return Convert(low, kU64) | upper << ScalarLike(upper, 32);
}

// Threefry-2x32 with 20 rounds.
Tensor Threefry(Tensor key, Tensor counter) {
  Tensors keys = {Half(key, 0), Half(key, 1)};
  keys.push_back(keys[0] ^ keys[1] ^ ScalarLike(keys[0], 0x1bd11bda));
  Tensor a = Half(counter, 0) + keys[0];
  Tensor b = Half(counter, 1) + keys[1];
  for (int round = 0; round < 20; ++round) {
    constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
    const int by = kRotations[round % 8];
    a = a + b;
    b = (b << ScalarLike(b, by) | b >> ScalarLike(b, 32 - by)) ^ a;
    if (round % 4 != 3) continue;
    const int injection = round / 4 + 1;
    a = a + keys[injection % 3];
    b = b + keys[(injection + 1) % 3] + ScalarLike(b, injection);
  }
  return Whole(a, b);
}

// The first two words of Philox-4x32 with 10 rounds. `stream` is the upper half
// of its counter.
Tensor Philox(Tensor key, Tensor counter, Tensor stream) {
  Tensors keys = {Half(key, 0), Half(key, 1)};
  Tensors words = {Half(counter, 0), Half(counter, 1), Half(stream, 0),
                   Half(stream, 1)};
  for (int round = 0; round < 10; ++round) {
    const Tensor first = Convert(words[0], kU64) * ScalarLike(key, 0xd2511f53);
    const Tensor second = Convert(words[2], kU64) * ScalarLike(key, 0xcd9e8d57);
    words = {Half(second, 1) ^ words[1] ^ keys[0], Half(second, 0),
             Half(first, 1) ^ words[3] ^ keys[1], Half(first, 0)};
    keys = {keys[0] + ScalarLike(keys[0], 0x9e3779b9),
            keys[1] + ScalarLike(keys[1], 0xbb67ae85)};
  }
  return Whole(words[0], words[1]);
}

// StableHLO leaves it to the backend which variant of an algorithm it uses. The
// state's first word is the key, and its second counts the elements drawn.
Tensors RandomBits(const Site& site) {
  constexpr int64_t kPhilox = 2;
  const Tensor state = site[0];
  Require(state.type() == kU64 && state.rank() == 1 && state.size() >= 2,
          "the state is not two or more u64");
  const Shape& shape = site.shapes.at(1);
  const int64_t count = shape.element_count();
  const auto word = [&](int i) {
    return i < state.size() ? Reshape(SliceAxis(state, 0, i, 1), {})
                            : ScalarLike(state, 0);
  };
  const Tensor counter = word(1) + Iota(site.builder, {kU64, {count}}, 0);
  const Tensor bits = site.Integer("rng_algorithm") == kPhilox
                          ? Philox(word(0), counter, word(2))
                          : Threefry(word(0), counter);
  const ElementType type = shape.element_type();
  return {Concatenate({SliceAxis(state, 0, 0, 1),
                       Reshape(word(1) + ScalarLike(state, count), {1}),
                       SliceAxis(state, 0, 2, state.size() - 2)},
                      0),
          Reshape(BitCast(Convert(bits, UnsignedOfWidth(BitWidth(type))), type),
                  DimsOf(shape))};
}

constexpr Lowering kRandomLowerings[] = {
    {"rng_bit_generator_v1", "rng_algorithm", RandomBits},
};

}  // namespace

absl::Span<const Lowering> RandomLowerings() { return kRandomLowerings; }

}  // namespace sluice::compiler
