#include "sluice/tools/cli/scopes.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"

namespace sluice::tools {
namespace {

// The scopes that JAX itself opens.
constexpr std::string_view kScopesOfJax[] = {
    "",     "body", "checkpoint", "closed_call", "cond", "rematted_computation",
    "while"};

bool IsScopeOfJax(std::string_view part) {
  return std::ranges::count(kScopesOfJax, part) > 0 ||
         part.starts_with("jit(") || part.starts_with("branch_");
}

std::string_view WithoutTransformations(std::string_view part) {
  while (absl::ConsumePrefix(&part, "jvp(") ||
         absl::ConsumePrefix(&part, "transpose(") ||
         absl::ConsumePrefix(&part, "vmap(")) {
  }
  // A scope with a slash in it is closed only in a later part.
  const auto open = std::ranges::count(part, '(');
  for (auto closed = std::ranges::count(part, ')');
       closed > open && absl::ConsumeSuffix(&part, ")"); --closed) {
  }
  return part;
}

}  // namespace

std::string ScopeOf(std::string_view name) {
  if (!name.starts_with("jit(") || IsGraph(name)) return std::string(name);
  // A copy says what it is of, and that path may have slashes too.
  std::vector<std::string_view> parts = absl::StrSplit(
      name.substr(0, std::min(name.find(" of "), name.find(" for "))), '/');
  parts.pop_back();
  for (std::string_view& part : parts) part = WithoutTransformations(part);
  std::erase_if(parts, IsScopeOfJax);
  return parts.empty() ? std::string(name) : absl::StrJoin(parts, "/");
}

bool IsGraph(std::string_view name) {
  return absl::StrContains(name, " (a graph of ");
}

std::vector<ScopeTime> SlowestScopes(
    absl::Span<const Timeline::Slice* const> slices, size_t count) {
  std::map<std::string, ScopeTime> scopes;
  for (const Timeline::Slice* slice : slices) {
    ScopeTime& time = scopes[ScopeOf(slice->name)];
    time.microseconds += slice->end - slice->begin;
    ++time.slices;
  }
  std::vector<ScopeTime> slowest;
  for (const auto& [scope, time] : scopes) {
    slowest.push_back({scope, time.microseconds, time.slices});
  }
  std::ranges::stable_sort(slowest, std::greater(), &ScopeTime::microseconds);
  slowest.resize(std::min(slowest.size(), count));
  return slowest;
}

}  // namespace sluice::tools
