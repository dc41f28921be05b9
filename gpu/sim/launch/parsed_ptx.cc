#include "sluice/gpu/sim/launch/parsed_ptx.h"

#include <algorithm>
#include <cstddef>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/base/no_destructor.h"
#include "sluice/gpu/sim/launch/fatbin.h"
#include "sluice/kernels/code/image_check.h"
#include "sluice/runtime/status_macros.h"

namespace sluice::sim {
namespace {

struct Parse {
  ParsedPtx parsed;
  size_t text_bytes = 0;
};

absl::StatusOr<Parse> ParseImage(std::string_view image, int capability) {
  FatbinPtx found;
  if (image.starts_with(code::kFatbinMagic)) {
    SLUICE_ASSIGN_OR_RETURN(found, PtxOfFatbin(image, capability));
    if (found.text.empty()) return Parse();
  } else {
    found.text = image;
  }
  Parse parse = {{.capability = found.capability}, found.text.size()};
  SLUICE_ASSIGN_OR_RETURN(
      parse.parsed.module,
      ptx::Module::Parse(std::move(found.text), capability));
  return parse;
}

class RecentParses {
 public:
  std::optional<ParsedPtx> Find(std::string_view image, int capability) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return entry.capability == capability && entry.image == image;
    });
    if (found == entries_.end()) return std::nullopt;
    entries_.splice(entries_.begin(), entries_, found);
    return found->parse.parsed;
  }

  void Add(std::string_view image, int capability, const Parse& parse) {
    const std::lock_guard lock(mutex_);
    entries_.push_front({std::string(image), capability, parse});
    bytes_ += entries_.front().bytes();
    while (entries_.size() > kMaxEntries ||
           (entries_.size() > 1 && bytes_ > kMaxBytes)) {
      bytes_ -= entries_.back().bytes();
      entries_.pop_back();
    }
  }

 private:
  static constexpr size_t kMaxEntries = 64;
  static constexpr size_t kMaxBytes = size_t{32} << 20;

  struct Entry {
    size_t bytes() const { return image.size() + parse.text_bytes; }

    std::string image;  // Comparing it is quicker than hashing it.
    int capability = 0;
    Parse parse;
  };

  std::mutex mutex_;
  std::list<Entry> entries_;  // The one used last comes first.
  size_t bytes_ = 0;
};

}  // namespace

absl::StatusOr<ParsedPtx> ParseAndVerify(std::string_view image,
                                         int capability) {
  static absl::NoDestructor<RecentParses> recent;
  if (std::optional<ParsedPtx> known = recent->Find(image, capability))
    return *known;
  SLUICE_ASSIGN_OR_RETURN(const Parse parse, ParseImage(image, capability));
  if (parse.parsed.module != nullptr) {
    SLUICE_RETURN_IF_ERROR(parse.parsed.module->Verify());
  }
  recent->Add(image, capability, parse);
  return parse.parsed;
}

absl::StatusOr<ParsedPtx> ParseForGood(const void* fatbin, int capability) {
  static absl::NoDestructor<std::mutex> mutex;
  static absl::NoDestructor<std::map<std::pair<const void*, int>, ParsedPtx>>
      kept;
  const std::lock_guard lock(*mutex);
  auto found = kept->find({fatbin, capability});
  if (found == kept->end()) {
    SLUICE_ASSIGN_OR_RETURN(const Parse parse,
                            ParseImage(WholeFatbin(fatbin), capability));
    found = kept->emplace(std::pair(fatbin, capability), parse.parsed).first;
  }
  return found->second;
}

}  // namespace sluice::sim
