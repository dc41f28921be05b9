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
#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/launch/fatbin.h"
#include "sluice/kernels/code/image_check.h"
#include "sluice/kernels/code/sha256.h"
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
  std::optional<ParsedPtx> Find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    if (found == entries_.end()) return std::nullopt;
    entries_.splice(entries_.begin(), entries_, found);
    return found->parse.parsed;
  }

  void Add(std::string key, const Parse& parse) {
    const std::lock_guard lock(mutex_);
    entries_.push_front({std::move(key), parse});
    text_bytes_ += parse.text_bytes;
    while (entries_.size() > kMaxEntries ||
           (entries_.size() > 1 && text_bytes_ > kMaxTextBytes)) {
      text_bytes_ -= entries_.back().parse.text_bytes;
      entries_.pop_back();
    }
  }

 private:
  static constexpr size_t kMaxEntries = 64;
  static constexpr size_t kMaxTextBytes = size_t{16} << 20;

  struct Entry {
    std::string key;
    Parse parse;
  };

  std::mutex mutex_;
  std::list<Entry> entries_;  // The one used last comes first.
  size_t text_bytes_ = 0;
};

}  // namespace

absl::StatusOr<ParsedPtx> ParseAndVerify(std::string_view image,
                                         int capability) {
  static absl::NoDestructor<RecentParses> recent;
  std::string key = absl::StrCat(code::Sha256(image), capability);
  if (std::optional<ParsedPtx> known = recent->Find(key)) return *known;
  SLUICE_ASSIGN_OR_RETURN(const Parse parse, ParseImage(image, capability));
  if (parse.parsed.module != nullptr) {
    SLUICE_RETURN_IF_ERROR(parse.parsed.module->Verify());
  }
  recent->Add(std::move(key), parse);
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
