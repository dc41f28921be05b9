#include "sluice/gpu/sim/ptx/code/decode.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sluice/gpu/sim/ptx/syntax/parser.h"

namespace sluice::sim::ptx {
namespace {

// What PTX has besides the families that are decoded.
constexpr auto kUnsupportedFamilies =
    std::to_array<std::string_view>({"applypriority", "clusterlaunchcontrol",
                                     "discard",       "getctarank",
                                     "mapa",          "multimem",
                                     "setmaxnreg",    "stackrestore",
                                     "stacksave",     "vabsdiff",
                                     "vadd",          "vmad",
                                     "vmax",          "vmin",
                                     "vset",          "vset2",
                                     "vset4",         "vshl",
                                     "vshr",          "vsub"});

class BodyDecoder {
 public:
  BodyDecoder(const ModuleScope& module, const FunctionText& text,
              const std::vector<Statement>& body)
      : emitter_(module, text, body), arithmetic_(emitter_), line_(text.line) {}

  void operator()(const Command& command) {
    line_ = command.line;
    emitter_.Begin(command);
    if (!DecodeMemory(emitter_) && !DecodeControl(emitter_, targets_) &&
        !DecodeAtomic(emitter_) && !DecodeSynchronization(emitter_) &&
        !DecodeTileTransfer(emitter_) && !arithmetic_.Decode()) {
      if (std::ranges::count(kUnsupportedFamilies,
                             emitter_.opcode().family())) {
        emitter_.Unsupported();
      }
      emitter_.Invalid("PTX has no such instruction");
    }
    emitter_.End();
  }

  void operator()(const Declaration& declaration) {
    emitter_.scopes().Declare(declaration);
  }

  void operator()(const Label& label) {
    positions_[&label] = emitter_.draft().steps.size();
    arithmetic_.AtLabel();
  }

  // A line of a library's header is of less use than the line of the function's
  // own file from which that was inlined.
  void operator()(const Location& location) {
    std::vector<SourceLine>& sources = emitter_.draft().function.sources;
    Location::Point shown = location.source;
    if (location.inlined_at && !sources.empty() &&
        shown[0] != sources[0].file) {
      const auto outer = shown_.find(*location.inlined_at);
      shown = outer == shown_.end() ? *location.inlined_at : outer->second;
    }
    shown_[location.source] = shown;
    sources.push_back({location.line, shown[0], static_cast<int>(shown[1])});
  }

  void operator()(OpenScope) { emitter_.scopes().Open(line_); }
  void operator()(CloseScope) { emitter_.scopes().Close(); }

  Function Finish() {
    Draft& draft = emitter_.draft();
    draft.steps.emplace_back().instruction = {
        .line = line_,
        .action = emitter_.in_kernel() ? Action::kExit : Action::kReturn};
    for (const Label* target : targets_) {
      draft.function.targets.push_back(positions_[target]);
    }
    if (!draft.function.sources.empty()) {
      draft.function.sources.push_back({.ptx_line = line_ + 1});
    }
    arithmetic_.Finish();
    StrengthenGuesses(draft);
    TraceOrigins(draft);
    DescribeResults(draft, emitter_.carry());
    LayOut(draft);
    PlaceRegisters(draft);
    return std::move(draft.function);
  }

 private:
  Emitter emitter_;
  ArithmeticDecoder arithmetic_;
  int line_;
  std::vector<const Label*> targets_;
  absl::flat_hash_map<const Label*, uint32_t> positions_;
  absl::flat_hash_map<Location::Point, Location::Point> shown_;
};

}  // namespace

Function Decode(const ModuleScope& module, const FunctionText& text) {
  if (!text.unsupported.empty()) {
    RefuseAsUnsupported(text.line, text.unsupported);
  }
  const std::vector<Statement> body = ParseBody(text);
  BodyDecoder decoder(module, text, body);
  for (const Statement& statement : body) std::visit(decoder, statement);
  return decoder.Finish();
}

}  // namespace sluice::sim::ptx
