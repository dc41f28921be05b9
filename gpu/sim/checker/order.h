// Places each operation in the happens-before order, and keeps the log.
//
// A stream is one timeline. The host is not one timeline per thread: a worker
// runs unrelated tasks in turn, and that accident must order nothing. Instead a
// host operation extends any chain of host operations whose end it knows about,
// and otherwise starts a chain. Only when there are too many chains does it
// fall back on the order of its thread, which is true but may hide a race.

#ifndef SLUICE_GPU_SIM_CHECKER_ORDER_H_
#define SLUICE_GPU_SIM_CHECKER_ORDER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "sluice/gpu/sim/checker/clock.h"
#include "sluice/gpu/sim/checker/operation_log.h"
#include "sluice/gpu/sim/finding.h"

namespace sluice::sim {

struct Operation {
  OperationInfo info;
  std::shared_ptr<const Timeline> timeline;
  uint64_t tick = 0;

  bool IsBefore(const Clock& clock) const {
    return clock.Knows(*timeline, tick);
  }
};
using OperationRef = std::shared_ptr<const Operation>;

// An operation and everything before it.
struct Moment {
  OperationRef operation;
  Clock clock;
};

// The checker's view of a stream.
struct StreamOrder {
  std::shared_ptr<Timeline> timeline = std::make_shared<Timeline>();
  Moment last;
};

class Order {
 public:
  explicit Order(bool keep_log) : keep_log_(keep_log) {}

  // Adds an operation after the stream's last, after what the calling thread
  // knows, and after `awaited` if that is not null. Returns `stream.last`.
  const Moment& AddToStream(OperationInfo info, StreamOrder& stream,
                            const Moment* awaited = nullptr);

  // Adds an operation after `known`.
  Moment AddToHost(OperationInfo info, Clock known);

  // These describe the operation added last.
  void LogAccess(const LoggedAccess& access);
  void LogIgnoredWait(const OperationInfo& record);

  const OperationLog& log() const { return log_; }

 private:
  struct HostChain {
    std::weak_ptr<Timeline> timeline;  // Lives while its operations matter.
    int last_thread = 0;
    Clock last_clock;
  };

  HostChain* ChooseChain(const Clock& known, int thread);
  std::vector<int64_t> OperationsNamedBy(const Clock& known) const;
  OperationRef Add(OperationInfo info, std::shared_ptr<Timeline> timeline,
                   Clock& clock, std::vector<int64_t> predecessors);

  const bool keep_log_;
  int64_t next_id_ = 0;
  std::vector<HostChain> chains_;
  OperationLog log_;
  std::map<std::pair<size_t, uint64_t>, int64_t> logged_ids_;  // By step.
};

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_CHECKER_ORDER_H_
