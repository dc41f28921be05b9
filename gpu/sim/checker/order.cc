#include "sluice/gpu/sim/checker/order.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "sluice/gpu/sim/checker/clock.h"
#include "sluice/gpu/sim/checker/operation_log.h"
#include "sluice/gpu/sim/finding.h"

namespace sluice::sim {
namespace {

// Every chain lengthens every clock.
constexpr size_t kMaxHostChains = 64;

}  // namespace

const Moment& Order::AddToStream(OperationInfo info, StreamOrder& stream,
                                 const Moment* awaited) {
  const Clock known = Clock::OfThisThread();
  std::vector<int64_t> predecessors = OperationsNamedBy(known);
  Moment& last = stream.last;
  if (keep_log_ && last.operation)
    predecessors.push_back(last.operation->info.id);
  if (keep_log_ && awaited != nullptr)
    predecessors.push_back(awaited->operation->info.id);
  last.clock.Join(known);
  if (awaited != nullptr) last.clock.Join(awaited->clock);
  last.operation = Add(std::move(info), stream.timeline, last.clock,
                       std::move(predecessors));
  return last;
}

Moment Order::AddToHost(OperationInfo info, Clock known) {
  std::shared_ptr<Timeline> timeline;
  HostChain* chain = ChooseChain(known, info.host_thread);
  if (chain != nullptr) {
    timeline = chain->timeline.lock();
    known.Join(chain->last_clock);
  } else {
    timeline = std::make_shared<Timeline>();
    chain = &chains_.emplace_back(HostChain{.timeline = timeline});
  }
  chain->last_thread = info.host_thread;
  OperationRef operation = Add(std::move(info), std::move(timeline), known,
                               OperationsNamedBy(known));
  chain->last_clock = known;
  return {std::move(operation), std::move(known)};
}

void Order::LogAccess(const LoggedAccess& access) {
  if (keep_log_) log_.operations.back().accesses.push_back(access);
}

void Order::LogIgnoredWait(const OperationInfo& record) {
  if (keep_log_) log_.ignored_wait = {log_.operations.back(), record};
}

Order::HostChain* Order::ChooseChain(const Clock& known, int thread) {
  std::erase_if(
      chains_, [](const HostChain& chain) { return chain.timeline.expired(); });
  HostChain* same_thread = nullptr;
  for (HostChain& chain : chains_) {
    const std::shared_ptr<Timeline> timeline = chain.timeline.lock();
    if (known.Knows(*timeline, timeline->last_tick())) return &chain;
    if (chain.last_thread == thread) same_thread = &chain;
  }
  return chains_.size() < kMaxHostChains ? nullptr : same_thread;
}

std::vector<int64_t> Order::OperationsNamedBy(const Clock& known) const {
  std::vector<int64_t> ids;
  if (!keep_log_) return ids;
  for (size_t index = 0; index < known.ticks().size(); ++index) {
    const auto found = logged_ids_.find({index, known.ticks()[index]});
    if (found != logged_ids_.end()) ids.push_back(found->second);
  }
  return ids;
}

OperationRef Order::Add(OperationInfo info, std::shared_ptr<Timeline> timeline,
                        Clock& clock, std::vector<int64_t> predecessors) {
  info.id = next_id_++;
  const uint64_t tick = clock.Step(*timeline);
  if (keep_log_) {
    logged_ids_[{timeline->index(), tick}] = info.id;
    log_.operations.push_back({info, {}, std::move(predecessors)});
  }
  return std::make_shared<Operation>(
      Operation{std::move(info), std::move(timeline), tick});
}

}  // namespace sluice::sim
