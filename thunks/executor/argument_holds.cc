#include "sluice/thunks/executor/argument_holds.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "sluice/runtime/base/errors.h"

namespace sluice::internal {

std::string ArgumentHolds::NameOf(int position) const {
  return absl::StrCat("argument ", position, " ('",
                      program_.parameters[position]->name, "') of program '",
                      program_.name, "'");
}

// Says why the buffer cannot be that argument.
absl::Status ArgumentHolds::Mismatch(const Device& device, int position,
                                     const Buffer* buffer) const {
  if (buffer == nullptr) return InvalidArgument(NameOf(position), " is null");
  const Allocation& parameter = *program_.parameters[position];
  if (buffer->shape() != parameter.shape) {
    return InvalidArgument(NameOf(position), " must have shape ",
                           parameter.shape, ", but has ", buffer->shape());
  }
  const bool foreign = &buffer->device().backend() != &device.backend();
  return InvalidArgument(NameOf(position), " must be in the ",
                         device.memory_space(parameter.memory).ToString(),
                         ", but is in the ", buffer->memory_space().ToString(),
                         foreign ? " of another client" : "");
}

absl::Status ArgumentHolds::Add(int replica, const Device& device,
                                absl::Span<const Argument> arguments,
                                bool strict_donation) {
  if (arguments.size() != program_.parameters.size()) {
    return InvalidArgument("program '", program_.name, "' takes ",
                           program_.parameters.size(), " arguments, but got ",
                           arguments.size());
  }
  claims_.reserve(claims_.size() + arguments.size());
  for (int i = 0; const auto [buffer, donate] : arguments) {
    const Allocation& parameter = *program_.parameters[i];
    if (buffer == nullptr || buffer->shape() != parameter.shape ||
        &buffer->memory_space() != &device.memory_space(parameter.memory)) {
      return Mismatch(device, i, buffer);
    }
    claims_.push_back({buffer, replica, i++, donate, strict_donation});
  }
  return absl::OkStatus();
}

[[gnu::always_inline]] inline absl::Status ArgumentHolds::TakeHold(
    const Claim& claim) {
  if (claim.donate) {
    absl::Status refusal;
    if (!program_.parameters[claim.position]->donatable) {
      refusal = InvalidArgument("it is donated, but is not donatable");
    } else {
      ScopedHold hold =
          claim.buffer->GetBufferWithHold(ScopedHold::Type::kDonation);
      if (hold.ok() && hold.tracked().raw_buffer()->is_mutable()) {
        holds_.push_back(std::move(hold));
        return absl::OkStatus();
      }
      refusal = hold.ok() ? InvalidArgument("it is donated, but is immutable")
                          : hold.status();
    }
    if (claim.strict) return refusal;
  }
  const ScopedHold& hold = holds_.emplace_back(
      claim.buffer->GetBufferWithHold(ScopedHold::Type::kUsage));
  return hold.ok() ? absl::OkStatus() : hold.status();
}

absl::Status ArgumentHolds::Take() {
  if (claims_.size() > 1) {
    std::ranges::sort(claims_, {}, [](const Claim& claim) {
      return std::pair(reinterpret_cast<uintptr_t>(claim.buffer),
                       claim.position);
    });
    holds_.reserve(claims_.size());
  }
  for (size_t i = 0; i < claims_.size(); ++i) {
    const Claim& claim = claims_[i];
    if (IsLastOfItsBuffer(i)) {
      if (const absl::Status status = TakeHold(claim); !status.ok()) {
        return InContext(status, NameOf(claim.position));
      }
    } else if (const Claim& twin = claims_[i + 1];
               claim.donate || twin.donate) {
      return InvalidArgument("arguments ", claim.position, " and ",
                             twin.position, " of program '", program_.name,
                             "' are the same buffer, so it cannot be donated");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<ValueList> ArgumentHolds::UnsetEvents(int replica) {
  SLUICE_RETURN_IF_ERROR(Take());
  ValueList unset;
  const auto add = [&](EventSpan events) {
    for (const Ref<DeviceEvent>& event : events) {
      if (!event->IsDefined()) unset.push_back(event);
    }
  };
  for (size_t i = 0, next_hold = 0; i < claims_.size(); ++i) {
    if (!IsLastOfItsBuffer(i)) continue;
    const ScopedHold& hold = holds_[next_hold++];
    if (claims_[i].replica != replica) continue;
    add(hold.tracked().definition_events());
    if (hold.type() == ScopedHold::Type::kDonation) {
      add(hold.tracked().usage_events());
    }
  }
  Release();
  // Many arguments tend to come from one run.
  std::ranges::sort(unset, {}, &Ref<AsyncValue>::get);
  unset.erase(std::ranges::unique(unset).begin(), unset.end());
  return unset;
}

void ArgumentHolds::Commit(
    absl::Span<Run* const> runs,
    absl::FunctionRef<void(int replica, int position)> on_unused_donation) {
  for (size_t first = 0, last = 0, next_hold = 0; last < claims_.size();
       ++last) {
    if (!IsLastOfItsBuffer(last)) continue;
    const Claim& claim = claims_[last];
    ScopedHold& hold = holds_[next_hold++];
    Run& run = *runs[claim.replica];
    const bool donated = hold.type() == ScopedHold::Type::kDonation;
    for (; first <= last; ++first) {
      run.arguments().Bind(*program_.parameters[claims_[first].position],
                           hold.tracked(), donated);
    }
    if (donated) {
      hold.ConfirmDonation();
    } else {
      if (claim.donate) on_unused_donation(claim.replica, claim.position);
      hold.ConvertUsageHold(run.completion().usage_event());
    }
  }
}

}  // namespace sluice::internal
