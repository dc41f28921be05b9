// Finding, Gate and Simulator.

#include "sluice/python/bindings/diagnostics.h"

#include <nanobind/stl/tuple.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "sluice/python/bindings/objects.h"

namespace sluice::python {
namespace {

using namespace nb::literals;  // NOLINT(google-build-using-namespace)
using sim::Finding;
using sim::Gate;
using sim::ThreadInfo;

template <std::string Finding::* kField>
nb::str TextOf(const Finding& self) {
  return ToText(self.*kField);
}

int ForPython(int number) { return number; }
std::tuple<uint32_t, uint32_t, uint32_t> ForPython(
    const std::array<uint32_t, 3>& index) {
  return {index[0], index[1], index[2]};
}

template <auto kField>
auto OfThread(const Finding& self) {
  return self.thread ? std::optional(ForPython(*self.thread.*kField))
                     : std::nullopt;
}

void Open(Gate& gate) {
  // Moved first, since another thread may be opening it too.
  WithoutGil([taken = std::move(gate)]() mutable { taken.Open(); });
}

void BindFinding(nb::module_& module) {
  nb::class_<Finding>(module, "Finding",
                      "Something wrong that the simulator saw. `str` gives "
                      "the whole report.")
      .def_prop_ro(
          "kind", [](const Finding& self) { return sim::KindName(self.kind); },
          "`race`, `use_after_free`, `unwritten_read` and so on.")
      .def_prop_ro(
          "operation", [](const Finding& self) { return self.operation.name; },
          "The thunk, transfer or driver call that was refused.")
      .def_prop_ro(
          "earlier",
          [](const Finding& self) -> std::optional<std::string> {
            if (!self.earlier) return std::nullopt;
            return self.earlier->name;
          },
          "The operation that it clashes with, if any.")
      .def_prop_ro(
          "buffer", TextOf<&Finding::buffer>,
          "The memory involved, or the output of a `mismatch`; empty if "
          "there is none.")
      .def_ro("begin", &Finding::begin, "The first of its bytes involved.")
      .def_ro("end", &Finding::end, "The byte after the last.")
      .def_prop_ro("kernel", TextOf<&Finding::kernel>,
                   "The kernel inside which it arose; empty if none.")
      .def_prop_ro(
          "argument",
          [](const Finding& self) {
            return self.argument < 0 ? std::nullopt
                                     : std::optional(self.argument);
          },
          "The index of the kernel's argument that `buffer` is, if any.")
      .def_prop_ro("block", OfThread<&ThreadInfo::block>,
                   "The x, y and z of the block at fault, if any.")
      .def_prop_ro("thread", OfThread<&ThreadInfo::thread>,
                   "Those of the thread, within that block.")
      .def_prop_ro("ptx_line", OfThread<&ThreadInfo::ptx_line>,
                   "The line of its instruction in the PTX.")
      .def_prop_ro(
          "source_file",
          [](const Finding& self) {
            return ToText(self.thread ? self.thread->source_file : "");
          },
          "The file that the instruction came from; empty if that is unknown.")
      .def_prop_ro(
          "source_line",
          [](const Finding& self) -> std::optional<int> {
            if (!self.thread || self.thread->source_file.empty()) return {};
            return self.thread->source_line;
          },
          "The line in that file.")
      .def_prop_ro("fix", TextOf<&Finding::fix>, "What would put it right.")
      .def_ro("seed", &Finding::seed, "The seed that repeats it.")
      .def("__str__", [](const Finding& self) { return ToText(self.message); })
      .def("__repr__", [](const Finding& self) {
        return ToText(absl::StrCat(
            "<sluice finding: ", sim::KindName(self.kind), " in ",
            self.operation.name.empty() ? self.buffer : self.operation.name,
            ">"));
      });
}

}  // namespace

void BindDiagnostics(nb::module_& module) {
  BindFinding(module);

  nb::class_<Gate>(module, "Gate",
                   "Holds back a simulated stream until it is opened or "
                   "dropped, or its `with` block ends.")
      .def("open", Open, "Lets the stream go on.")
      .def(
          "__enter__", [](nb::handle_t<Gate> self)->Hinted<"typing.Self"> {
            return nb::borrow(self);
          })
      .def(
          "__exit__", [](Gate& self, const nb::args&) { Open(self); },
          nb::sig("def __exit__(self, *exception: object) -> None"));

  nb::class_<PySimulator>(
      module, "Simulator",
      "A simulated CUDA driver that checks the work it is given for races.\n\n"
      "Pass it to a `Client`. A finding fails the run, and all later work.")
      .def(
          "__init__",
          [](PySimulator* self, uint64_t seed, int device_count,
             int64_t instruction_limit, bool check_kernels) {
            new (self) PySimulator{Check(
                sim::Simulator::Create({.seed = seed,
                                        .device_count = device_count,
                                        .instruction_limit = instruction_limit,
                                        .check_kernels = check_kernels}))};
          },
          nb::kw_only(), "seed"_a = 0, "device_count"_a = 1,
          "instruction_limit"_a = sim::SimulatorOptions().instruction_limit,
          "check_kernels"_a = true,
          "The seed picks the schedule. A kernel is stopped once its warps "
          "have issued `instruction_limit` instructions without a block "
          "finishing. Without `check_kernels`, races and unwritten bytes are "
          "not looked for inside kernels. "
          "At most 32 may exist at once.")
      .def(
          "findings",
          [](const PySimulator& self) {
            return WithoutGil([&] { return self.simulator->findings(); });
          },
          "What it has found so far, oldest first.")
      .def(
          "hold",
          [](const PySimulator& self, std::string_view stream, int device) {
            return Check(WithoutGil(
                [&] { return self.simulator->CloseGate(device, stream); }));
          },
          "stream"_a, nb::kw_only(), "device"_a = 0,
          "Keeps work that is enqueued from now on from running on a stream "
          "such as `compute`, `upload` or `download`.");
}

}  // namespace sluice::python
