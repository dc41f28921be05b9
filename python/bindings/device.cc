// MemoryStats, MemorySpace and Device.

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "sluice/python/bindings/objects.h"

namespace sluice::python {
namespace {

using namespace nb::literals;  // NOLINT(google-build-using-namespace)

// Wrappers are made on demand, so they compare by what they wrap.
template <typename Wrapper>
void AddIdentity(nb::class_<Wrapper>& wrapper) {
  wrapper
      .def(
          "__eq__",
          [](const Wrapper& a, const Wrapper& b) { return a.get() == b.get(); },
          nb::is_operator(),
          nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", [](const Wrapper& self) {
        return reinterpret_cast<intptr_t>(self.get());
      });
}

}  // namespace

void BindDevice(nb::module_& module) {
  nb::class_<MemoryStats>(
      module, "MemoryStats",
      "A snapshot of a memory space or of the staging pool.")
      .def_ro("bytes_in_use", &MemoryStats::bytes_in_use,
              "Borrowed memory is not counted.")
      .def_ro("peak_bytes_in_use", &MemoryStats::peak_bytes_in_use,
              "The most that was in use, since `Memory.reset_peak` if that was "
              "called.")
      .def_ro("bytes_cached", &MemoryStats::bytes_cached,
              "Free, but kept by a pool. Spaces may share one.")
      .def_ro("bytes_limit", &MemoryStats::bytes_limit, "The cap, if any.")
      .def_ro("allocations", &MemoryStats::allocations, "How many so far.")
      .def("__repr__", [](const MemoryStats& self) {
        return absl::StrCat(
            "MemoryStats(bytes_in_use=", self.bytes_in_use,
            ", peak_bytes_in_use=", self.peak_bytes_in_use,
            ", bytes_cached=", self.bytes_cached, ", bytes_limit=",
            self.bytes_limit ? absl::StrCat(*self.bytes_limit) : "None",
            ", allocations=", self.allocations, ")");
      });

  nb::class_<PyMemory> memory(module, "MemorySpace", TraversesOwner<PyMemory>(),
                              "One kind of memory on one device.");
  AddIdentity(memory);
  memory
      .def_prop_ro(
          "kind",
          [](const PyMemory& self) { return ToWord(self.get()->kind()); },
          "Kernels work on `device` memory.")
      .def_prop_ro(
          "device",
          [](const PyMemory& self) {
            return PyDevice(self.owner, &self.get()->device());
          },
          "The device that it belongs to.")
      .def_prop_ro(
          "host_addressable",
          [](const PyMemory& self) {
            return self.get()->is_host_addressable();
          },
          "Whether the host can read it in place.")
      .def(
          "stats", [](const PyMemory& self) { return self.get()->stats(); },
          "How much is in use now.")
      .def(
          "reset_peak", [](const PyMemory& self) { self.get()->ResetPeak(); },
          "Has `peak_bytes_in_use` start again from what is in use now.")
      .def(
          "bytes_free",
          [](const PyMemory& self) { return Check(self.get()->BytesFree()); },
          "How much more it could hold now, or None if nothing bounds it.")
      .def(
          "trim",
          [](const PyMemory& self) {
            RunAside(
                [space = self.get(), keep = Ref(&self.client().backend())] {
                  return space->Trim();
                });
          },
          "Returns cached memory to the system. On a GPU this may wait for the "
          "device.")
      .def("__repr__", [](const PyMemory& self) {
        return absl::StrCat("<sluice ", self.get()->ToString(), ">");
      });

  nb::class_<PyDevice> device(module, "Device", TraversesOwner<PyDevice>(),
                              "One GPU, or one device of `cpu` or `sim`.");
  AddIdentity(device);
  device
      .def_prop_ro(
          "ordinal", [](const PyDevice& self) { return self.get()->ordinal(); },
          "Its index in `Client.devices`.")
      .def_prop_ro(
          "name", [](const PyDevice& self) { return self.get()->name(); },
          "For instance `cuda:0`.")
      .def_prop_ro(
          "description",
          [](const PyDevice& self) {
            return ToText(self.get()->description());
          },
          "The hardware, in words.")
      .def(
          "memory",
          [](const PyDevice& self, const KindWord& kind) {
            return PyMemory(self.owner,
                            &self.get()->memory_space(ToMemoryKind(kind)));
          },
          "kind"_a = "device", "The device's memory of that kind.")
      .def("__repr__", [](const PyDevice& self) {
        return absl::StrCat("<sluice device ", self.get()->name(), ">");
      });
}

}  // namespace sluice::python
