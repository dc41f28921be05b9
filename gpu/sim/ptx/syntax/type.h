// The types that PTX's registers, variables and instructions name.

#ifndef SLUICE_GPU_SIM_PTX_SYNTAX_TYPE_H_
#define SLUICE_GPU_SIM_PTX_SYNTAX_TYPE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace sluice::sim::ptx {

// clang-format off
enum class Type : uint8_t {
  kPred,
  kB8, kB16, kB32, kB64, kB128,
  kU8, kU16, kU32, kU64,
  kS8, kS16, kS32, kS64,
  kF16, kF16x2, kF32, kF64,
  // No register is declared with the rest. Untyped ones hold their values.
  kBf16, kBf16x2, kTf32, kE4m3x2, kE5m2x2, kU16x2, kS16x2,
};
// clang-format on

enum class TypeKind : uint8_t {
  kPredicate,
  kBits,
  kUnsigned,
  kSigned,
  kFloat,
  kAlternate,  // A format that only instructions name.
};

struct TypeFacts {
  std::string_view name;  // Without its dot.
  TypeKind kind;
  int bytes;
};

// In the order of Type.
inline constexpr std::array<TypeFacts, 25> kTypeFacts = {{
    {"pred", TypeKind::kPredicate, 0},   {"b8", TypeKind::kBits, 1},
    {"b16", TypeKind::kBits, 2},         {"b32", TypeKind::kBits, 4},
    {"b64", TypeKind::kBits, 8},         {"b128", TypeKind::kBits, 16},
    {"u8", TypeKind::kUnsigned, 1},      {"u16", TypeKind::kUnsigned, 2},
    {"u32", TypeKind::kUnsigned, 4},     {"u64", TypeKind::kUnsigned, 8},
    {"s8", TypeKind::kSigned, 1},        {"s16", TypeKind::kSigned, 2},
    {"s32", TypeKind::kSigned, 4},       {"s64", TypeKind::kSigned, 8},
    {"f16", TypeKind::kFloat, 2},        {"f16x2", TypeKind::kFloat, 4},
    {"f32", TypeKind::kFloat, 4},        {"f64", TypeKind::kFloat, 8},
    {"bf16", TypeKind::kAlternate, 2},   {"bf16x2", TypeKind::kAlternate, 4},
    {"tf32", TypeKind::kAlternate, 4},   {"e4m3x2", TypeKind::kAlternate, 2},
    {"e5m2x2", TypeKind::kAlternate, 2}, {"u16x2", TypeKind::kAlternate, 4},
    {"s16x2", TypeKind::kAlternate, 4},
}};

constexpr std::string_view NameOf(Type type) {
  return kTypeFacts[static_cast<size_t>(type)].name;
}
constexpr TypeKind KindOf(Type type) {
  return kTypeFacts[static_cast<size_t>(type)].kind;
}
constexpr int BytesOf(Type type) {
  return kTypeFacts[static_cast<size_t>(type)].bytes;
}
constexpr bool IsInteger(Type type) {
  return KindOf(type) == TypeKind::kUnsigned ||
         KindOf(type) == TypeKind::kSigned;
}

constexpr std::optional<Type> TypeNamed(std::string_view name) {
  for (size_t i = 0; i < kTypeFacts.size(); ++i) {
    if (kTypeFacts[i].name == name) return static_cast<Type>(i);
  }
  return std::nullopt;
}

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_SYNTAX_TYPE_H_
