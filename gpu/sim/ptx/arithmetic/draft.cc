#include "sluice/gpu/sim/ptx/arithmetic/draft.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace sluice::sim::ptx::arithmetic {
namespace {

std::string DescribeShape(OperandShape shape) {
  if (shape.kind == OperandShape::Kind::kScalar) return "a scalar";
  if (shape.kind == OperandShape::Kind::kPair) return "a pair, as in p|q";
  return absl::StrCat("a vector of ", shape.count);
}

}  // namespace

bool IsOneOf(Type type, Types types) {
  return std::ranges::find(types, type) != types.end();
}

OperandShape Draft::written(int operand) const {
  return operand < written_count() ? written_[operand] : OperandShape{};
}

Type Draft::TakeType(Types allowed) {
  const std::optional<Type> type = opcode_.TakeType();
  if (type && IsOneOf(*type, allowed)) return *type;
  Require(false, type ? absl::StrCat("the type .", NameOf(*type),
                                     " is not allowed there")
                      : "a type is missing");
  return *allowed.begin();
}

int Draft::TakeOneOf(std::initializer_list<std::string_view> choices) {
  if (const std::optional<int> index = opcode_.TakeOneOf(choices)) {
    return *index;
  }
  std::string complaint = choices.size() == 1 ? "it needs" : "it needs one of";
  for (const std::string_view choice : choices) {
    absl::StrAppend(&complaint, " .", choice);
  }
  Require(false, complaint);
  return 0;
}

bool Draft::TakeFlag(std::string_view modifier, uint32_t flag) {
  if (!opcode_.Take(modifier)) return false;
  SetFlags(flag);
  return true;
}

void Draft::Require(bool condition, std::string_view complaint) {
  if (!condition) status_.Update(absl::InvalidArgumentError(complaint));
}

void Draft::Unimplemented(std::string_view what) {
  status_.Update(absl::UnimplementedError(
      absl::StrCat("the simulator does not implement ", what)));
}

void Draft::Needs(int target, int version) {
  form_.least_target = std::max(form_.least_target, target);
  form_.least_version = std::max(form_.least_version, version);
}

void Draft::Add(Type type, Form::Operand::Role role, OperandShape shape) {
  expected_.push_back(shape);
  form_.operands.insert(form_.operands.end(), shape.count,
                        {type, role, may_be_wider_});
}

void Draft::AddResult(Type type, OperandShape shape) {
  Add(type, Form::Operand::Role::kResult, shape);
}

void Draft::AddSource(Type type, OperandShape shape) {
  Add(type, Form::Operand::Role::kSource, shape);
}

void Draft::AddPair(Type first, Type second) {
  AddResult(first, {OperandShape::Kind::kPair, 2});
  form_.operands.back().type = second;
}

void Draft::AddCarry() {
  form_.operands.push_back({Type::kPred, Form::Operand::Role::kCarry});
}

void Draft::Computes(Compute compute, Type result, Types sources) {
  Computes(compute);
  AddResult(result);
  for (const Type source : sources) AddSource(source);
}

absl::StatusOr<Form> Draft::Finish() && {
  if (!opcode_.left().empty()) {
    Require(false, absl::StrCat("the modifier .", opcode_.left().front(),
                                " is not allowed there"));
  }
  if (written_.size() != expected_.size()) {
    Require(false, absl::StrCat("it takes ", expected_.size(),
                                " operands, not ", written_.size()));
  }
  for (size_t i = 0; status_.ok() && i < expected_.size(); ++i) {
    if (written_[i].kind != expected_[i].kind ||
        written_[i].count != expected_[i].count) {
      Require(false, absl::StrCat("operand ", i + 1, " must be ",
                                  DescribeShape(expected_[i])));
    }
  }
  if (!status_.ok()) return status_;
  return std::move(form_);
}

}  // namespace sluice::sim::ptx::arithmetic
