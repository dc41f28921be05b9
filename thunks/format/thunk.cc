#include "sluice/thunks/format/thunk.h"

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/base/printable.h"
#include "sluice/thunks/program.pb.h"

namespace sluice::internal {

double Thunk::Cost() const { return Thunk::Workload().bytes / 4; }

Work Thunk::Workload() const {
  const ThunkEffects touched = effects();
  double bytes = 0;
  for (const ShapedSlice* slice : touched.reads) bytes += slice->size();
  for (const ShapedSlice* slice : touched.writes) bytes += slice->size();
  return {.kind = Work::Kind::kUnknown, .bytes = bytes};
}

std::string BodyName(const ThunkEffects& effects, size_t index) {
  if (effects.flow == ThunkEffects::Flow::kBranch)
    return absl::StrCat("branch ", index);
  return index + 1 < effects.bodies.size() ? "condition" : "body";
}

std::string Thunk::Line() const {
  std::string text = absl::StrCat(info_.name, ": ", Summary());
  const ThunkEffects touched = effects();
  const auto list = [&text](const char* lead,
                            const std::vector<const ShapedSlice*>& slices) {
    for (const ShapedSlice* slice : slices) {
      absl::StrAppend(&text, std::exchange(lead, ", "), *slice);
    }
  };
  list("; reads ", touched.reads);
  list("; writes ", touched.writes);
  if (info_.stream != 0) absl::StrAppend(&text, "; on stream ", info_.stream);
  return Printable(text);
}

std::string Thunk::ToString(int indent) const {
  std::string text = absl::StrCat(std::string(2 * indent, ' '), Line(), "\n");
  const ThunkEffects touched = effects();
  const bool labelled = touched.bodies.size() > 1;
  for (size_t i = 0; i < touched.bodies.size(); ++i) {
    if (labelled) {
      absl::StrAppend(&text, std::string(2 * indent + 2, ' '),
                      BodyName(touched, i), ":\n");
    }
    for (const auto& thunk : touched.bodies[i])
      text += thunk->ToString(indent + 1 + labelled);
  }
  return text;
}

ThunkProto Thunk::ToProto() const {
  ThunkProto proto;
  proto.set_name(info_.name);
  proto.set_stream(info_.stream);
  FillProto(proto);
  return proto;
}

absl::Status ForEachThunk(
    const ThunkSequence& thunks,
    const std::function<absl::Status(Thunk&, const ThunkEffects&)>& visit) {
  for (const auto& thunk : thunks) {
    const ThunkEffects effects = thunk->effects();
    SLUICE_RETURN_IF_ERROR(
        InContext(visit(*thunk, effects), "thunk '", thunk->info().name, "'"));
    for (const ThunkSequence& body : effects.bodies) {
      SLUICE_RETURN_IF_ERROR(ForEachThunk(body, visit));
    }
  }
  return absl::OkStatus();
}

}  // namespace sluice::internal
