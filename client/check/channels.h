// Stands in for the host at the other end of a program's channels.

#ifndef SLUICE_CLIENT_CHECK_CHANNELS_H_
#define SLUICE_CLIENT_CHECK_CHANNELS_H_

#include <memory>
#include <string>
#include <vector>

#include "sluice/client/check/survey.h"
#include "sluice/runtime/host_callback.h"
#include "sluice/runtime/literal.h"
#include "sluice/thunks/execution.h"

namespace sluice::check {

// Something that a run gave back.
struct Output {
  std::string name;  // Such as "result 'out'".
  Literal value;
};

// The caller's own, for any of the channels. They serve one run after another.
struct Callbacks {
  std::vector<std::shared_ptr<SendCallback>> sends;
  std::vector<std::shared_ptr<RecvCallback>> receives;
};

// Callbacks for one run. They append what is sent to `sent`, which must outlast
// the run. A receive that `given` does not serve gets generated values, the
// same in every run.
ExecuteOptions ServeChannels(const Survey& survey, const Callbacks& given,
                             std::vector<Output>& sent);

}  // namespace sluice::check

#endif  // SLUICE_CLIENT_CHECK_CHANNELS_H_
