#include "sluice/tools/cli/json.h"

#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "nlohmann/json.hpp"
#include "sluice/gpu/sim/finding.h"

namespace sluice::tools {
namespace {

using OrderedJson = nlohmann::ordered_json;

// Paths, and errors that quote a file, need not be UTF-8.
std::string Print(const OrderedJson& json) {
  return json.dump(2, ' ', false, OrderedJson::error_handler_t::replace) + "\n";
}

OrderedJson Describe(const sim::OperationInfo& operation) {
  return {{"name", operation.name},
          {"call", operation.call},
          {"stream", operation.on_host() ? OrderedJson()
                                         : OrderedJson(operation.stream)}};
}

OrderedJson Describe(const sim::Finding& finding) {
  OrderedJson json = {{"kind", sim::KindName(finding.kind)},
                      {"message", finding.message},
                      {"seed", finding.seed},
                      {"operation", Describe(finding.operation)}};
  if (finding.earlier) json["earlier"] = Describe(*finding.earlier);
  if (!finding.buffer.empty()) {
    json["buffer"] = finding.buffer;
    json["begin"] = finding.begin;
    json["end"] = finding.end;
  }
  json["fix"] = finding.fix;
  return json;
}

OrderedJson Describe(const Mismatch& mismatch) {
  return {{"kind", "mismatch"},
          {"message", mismatch.ToString()},
          {"seed", mismatch.seed},
          {"output", mismatch.output}};
}

}  // namespace

std::string ToJson(const CheckReport& report) {
  OrderedJson findings = OrderedJson::array();
  for (const sim::Finding& finding : report.findings) {
    findings.push_back(Describe(finding));
  }
  for (const Mismatch& mismatch : report.mismatches) {
    findings.push_back(Describe(mismatch));
  }
  OrderedJson json = {
      {"status", report.clean() ? "clean" : "findings"},
      {"program", report.program},
      {"steps", report.steps},
      {"seeds_run", report.seeds_run},
      {"findings", findings},
      {"kernels_without_host_form", report.kernels_without_host_form},
      {"values_compared", report.values_compared}};
  if (report.not_compared_because) {
    json["not_compared_because"] = *report.not_compared_because;
  }
  return Print(json);
}

std::string CheckErrorToJson(const absl::Status& error) {
  return Print({{"status", "error"}, {"error", error.message()}});
}

std::string ToJson(absl::Span<const Measurement> rows) {
  OrderedJson list = OrderedJson::array();
  for (const Measurement& row : rows) {
    list.push_back({{"name", row.name},
                    {"value", row.value / row.unit.seconds},
                    {"baseline", row.baseline / row.unit.seconds},
                    {"ratio", row.ratio()},
                    {"unit", row.unit.name}});
    if (!row.note.empty()) list.back()["note"] = row.note;
  }
  return Print(list);
}

}  // namespace sluice::tools
