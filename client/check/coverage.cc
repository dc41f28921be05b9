#include "sluice/client/check/coverage.h"

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sluice/client/check/survey.h"
#include "sluice/thunks/program.pb.h"

namespace sluice::check {
namespace {

using ThunkList = google::protobuf::RepeatedPtrField<ThunkProto>;

bool HasBranches(const ThunkList& thunks) {
  for (const ThunkProto& thunk : thunks) {
    if (thunk.has_conditional() || thunk.has_while_loop() ||
        HasBranches(thunk.loop().body()) ||
        HasBranches(thunk.sequence().thunks()) ||
        HasBranches(
            thunk.host_execute_start().executable().program().thunks())) {
      return true;
    }
  }
  return false;
}

// Numbers the thunks as the loader does: each before those that it holds.
struct Walk {
  void Visit(const ThunkList& thunks, bool ran) {
    for (const ThunkProto& thunk : thunks) {
      const int64_t id = next_id++;
      if (thunk.has_sequence()) {
        Visit(thunk.sequence().thunks(), ran);
      } else if (thunk.has_loop()) {
        VisitBody(thunk, "the body of loop", thunk.loop().body(), ran,
                  thunk.loop().trip_count() > 0);
      } else if (thunk.has_while_loop()) {
        Visit(thunk.while_loop().condition(), ran);
        VisitBody(thunk, "the body of loop", thunk.while_loop().body(), ran,
                  entered.contains({id, 1}));
      } else if (thunk.has_conditional()) {
        for (int i = 0; i < thunk.conditional().branches_size(); ++i) {
          VisitBody(thunk, absl::StrCat("branch ", i, " of"),
                    thunk.conditional().branches(i).thunks(), ran,
                    entered.contains({id, i}));
        }
      } else if (const std::string_view name = KernelOf(thunk); !name.empty()) {
        (ran ? reached : unreached).emplace(name);
      } else if (ran && HasBranches(thunk.host_execute_start()
                                        .executable()
                                        .program()
                                        .thunks())) {
        unfollowed.push_back(
            absl::StrCat("the host program of '", thunk.name(),
                         "' has branches, which are not followed"));
      }
    }
  }

  // Only the outermost part that never ran is named, and no empty one.
  void VisitBody(const ThunkProto& owner, std::string_view part,
                 const ThunkList& body, bool owner_ran, bool ran) {
    if (owner_ran && !ran && !body.empty()) {
      branches.push_back(absl::StrCat(part, " '", owner.name(), "'"));
    }
    Visit(body, owner_ran && ran);
  }

  const Coverage::Bodies& entered;
  int64_t next_id = 0;
  std::vector<std::string> branches;
  std::vector<std::string> unfollowed;
  std::set<std::string> reached;
  std::set<std::string> unreached;
};

}  // namespace

void Coverage::Describe(const Program& program, Report& report) const {
  Walk walk = {entered_};
  walk.Visit(program.ToProto().thunks(), /*ran=*/true);
  report.branches_not_run = walk.branches;
  report.kernels_not_run = report.skipped_kernels;
  for (const std::string& kernel : walk.unreached) {
    if (!walk.reached.contains(kernel)) report.kernels_not_run.insert(kernel);
  }
  report.notes = walk.unfollowed;
  if (cut_short_) {
    report.notes.emplace_back(
        "a loop was stopped at the step limit, so what follows it may never "
        "have run");
  }
}

}  // namespace sluice::check
