// An instruction's dotted name, such as "cvt.rn.f16.f32", taken apart.

#ifndef SLUICE_GPU_SIM_PTX_SYNTAX_OPCODE_H_
#define SLUICE_GPU_SIM_PTX_SYNTAX_OPCODE_H_

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_split.h"
#include "sluice/gpu/sim/ptx/syntax/type.h"

namespace sluice::sim::ptx {

// A decoder takes the modifiers that it knows, wherever they stand. Any that is
// left over is then an error, so none is ever ignored.
class Opcode {
 public:
  explicit Opcode(std::string_view text)
      : text_(text), family_(text.substr(0, text.find('.'))) {
    if (family_.size() == text.size()) return;
    for (const std::string_view modifier :
         absl::StrSplit(text.substr(family_.size() + 1), '.')) {
      left_.push_back(modifier);
    }
  }

  std::string_view text() const { return text_; }
  std::string_view family() const { return family_; }  // Such as "cvt".

  // Modifiers are named without their dots.
  bool Has(std::string_view modifier) const {
    return std::ranges::find(left_, modifier) != left_.end();
  }
  bool Take(std::string_view modifier) {
    return TakeOneOf({modifier}).has_value();
  }

  // Takes the first modifier that is among the choices, and gives its index.
  std::optional<int> TakeOneOf(
      std::initializer_list<std::string_view> choices) {
    for (auto it = left_.begin(); it != left_.end(); ++it) {
      const auto* const choice = std::ranges::find(choices, *it);
      if (choice == choices.end()) continue;
      left_.erase(it);
      return static_cast<int>(choice - choices.begin());
    }
    return std::nullopt;
  }

  // Takes the first modifier that is a type.
  std::optional<Type> TakeType() {
    for (auto it = left_.begin(); it != left_.end(); ++it) {
      const std::optional<Type> type = TypeNamed(*it);
      if (!type) continue;
      left_.erase(it);
      return type;
    }
    return std::nullopt;
  }

  // Those not yet taken, in their order.
  const absl::InlinedVector<std::string_view, 8>& left() const { return left_; }

 private:
  std::string_view text_;
  std::string_view family_;
  absl::InlinedVector<std::string_view, 8> left_;
};

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_SYNTAX_OPCODE_H_
