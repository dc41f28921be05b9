// The thunks that hold other thunks. They only declare their flow, which the
// executor carries out.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sluice/thunks/format/thunk_proto.h"

namespace sluice::internal {
namespace {

using Flow = ThunkEffects::Flow;

class ControlThunk : public Thunk {
 public:
  ControlThunk(ThunkInfo info, Flow flow, int64_t repeats = 0)
      : Thunk(std::move(info)), flow_(flow), repeats_(repeats) {}

  ThunkEffects effects() const override {
    ThunkEffects effects = {
        .flow = flow_, .bodies = bodies_, .repeats = repeats_};
    if (selector_.allocation != nullptr) effects.reads = {&selector_};
    return effects;
  }

  absl::Status ExecuteOnStream(RunContext& run, Stream& stream) const override {
    return absl::InternalError("control flow cannot be enqueued");
  }

 protected:
  absl::Status ReadBody(const Repeated<ThunkProto>& protos,
                        ThunkReader& reader) {
    SLUICE_ASSIGN_OR_RETURN(bodies_.emplace_back(), reader.ReadThunks(protos));
    return absl::OkStatus();
  }

  absl::Status ReadSelector(const SliceProto& proto,
                            const ThunkReader& reader) {
    SLUICE_ASSIGN_OR_RETURN(selector_, reader.ReadSlice(proto));
    if (IsOneOf(selector_.shape, {ElementType::kPred, ElementType::kS32})) {
      return absl::OkStatus();
    }
    return InvalidArgument("it decides by ", selector_,
                           ", which is not one pred or s32");
  }

  void FillBody(size_t index, Repeated<ThunkProto>& protos) const {
    for (const auto& thunk : bodies_[index]) protos.Add(thunk->ToProto());
  }

  const Flow flow_;
  const int64_t repeats_;
  std::vector<ThunkSequence> bodies_;
  ShapedSlice selector_;
};

class SequenceThunk final : public ControlThunk {
 public:
  using ControlThunk::ControlThunk;

  static absl::StatusOr<std::unique_ptr<Thunk>> FromProto(
      ThunkInfo info, const ThunkProto& proto, ThunkReader& reader) {
    auto thunk =
        std::make_unique<SequenceThunk>(std::move(info), Flow::kRepeat, 1);
    SLUICE_RETURN_IF_ERROR(thunk->ReadBody(proto.sequence().thunks(), reader));
    return thunk;
  }

 private:
  std::string Summary() const override { return "sequence"; }

  void FillProto(ThunkProto& proto) const override {
    FillBody(0, *proto.mutable_sequence()->mutable_thunks());
  }
};

class LoopThunk final : public ControlThunk {
 public:
  using ControlThunk::ControlThunk;

  static absl::StatusOr<std::unique_ptr<Thunk>> FromProto(
      ThunkInfo info, const ThunkProto& proto, ThunkReader& reader) {
    const int64_t trip_count = proto.loop().trip_count();
    if (trip_count < 0) {
      return InvalidArgument("the trip count ", trip_count, " is negative");
    }
    auto thunk =
        std::make_unique<LoopThunk>(std::move(info), Flow::kRepeat, trip_count);
    SLUICE_RETURN_IF_ERROR(thunk->ReadBody(proto.loop().body(), reader));
    return thunk;
  }

 private:
  std::string Summary() const override {
    return absl::StrCat("loop, ", repeats_, " times");
  }

  void FillProto(ThunkProto& proto) const override {
    proto.mutable_loop()->set_trip_count(repeats_);
    FillBody(0, *proto.mutable_loop()->mutable_body());
  }
};

class WhileThunk final : public ControlThunk {
 public:
  using ControlThunk::ControlThunk;

  static absl::StatusOr<std::unique_ptr<Thunk>> FromProto(
      ThunkInfo info, const ThunkProto& thunk_proto, ThunkReader& reader) {
    const WhileThunkProto& proto = thunk_proto.while_loop();
    auto thunk = std::make_unique<WhileThunk>(std::move(info), Flow::kWhile);
    SLUICE_RETURN_IF_ERROR(thunk->ReadSelector(proto.predicate(), reader));
    SLUICE_RETURN_IF_ERROR(thunk->ReadBody(proto.condition(), reader));
    SLUICE_RETURN_IF_ERROR(thunk->ReadBody(proto.body(), reader));
    return thunk;
  }

 private:
  std::string Summary() const override { return "while"; }

  void FillProto(ThunkProto& thunk_proto) const override {
    WhileThunkProto& proto = *thunk_proto.mutable_while_loop();
    *proto.mutable_predicate() = internal::ToProto(selector_);
    FillBody(0, *proto.mutable_condition());
    FillBody(1, *proto.mutable_body());
  }
};

class ConditionalThunk final : public ControlThunk {
 public:
  using ControlThunk::ControlThunk;

  static absl::StatusOr<std::unique_ptr<Thunk>> FromProto(
      ThunkInfo info, const ThunkProto& thunk_proto, ThunkReader& reader) {
    const ConditionalThunkProto& proto = thunk_proto.conditional();
    auto thunk =
        std::make_unique<ConditionalThunk>(std::move(info), Flow::kBranch);
    SLUICE_RETURN_IF_ERROR(thunk->ReadSelector(proto.selector(), reader));
    const int count = proto.branches_size();
    if (thunk->selector_.shape.element_type() == ElementType::kPred &&
        count != 2) {
      return InvalidArgument("a pred picks from 2 branches, but it has ",
                             count);
    }
    if (count == 0) return InvalidArgument("it has no branch");
    for (const SequenceProto& branch : proto.branches()) {
      SLUICE_RETURN_IF_ERROR(thunk->ReadBody(branch.thunks(), reader));
    }
    return thunk;
  }

 private:
  std::string Summary() const override { return "conditional"; }

  void FillProto(ThunkProto& thunk_proto) const override {
    ConditionalThunkProto& proto = *thunk_proto.mutable_conditional();
    *proto.mutable_selector() = internal::ToProto(selector_);
    for (size_t i = 0; i < bodies_.size(); ++i) {
      FillBody(i, *proto.add_branches()->mutable_thunks());
    }
  }
};

SLUICE_REGISTER_THUNK(kSequence, SequenceThunk::FromProto);
SLUICE_REGISTER_THUNK(kLoop, LoopThunk::FromProto);
SLUICE_REGISTER_THUNK(kWhileLoop, WhileThunk::FromProto);
SLUICE_REGISTER_THUNK(kConditional, ConditionalThunk::FromProto);

}  // namespace
}  // namespace sluice::internal
