#include "sluice/gpu/sim/ptx/run/address_map.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace sluice::sim::ptx {
namespace {

// An access this near to some memory is described as an overrun of it.
constexpr uint64_t kNearBytes = 1 << 20;

uint64_t DistanceFrom(const Window& window, uint64_t address) {
  if (address < window.begin) return window.begin - address;
  return address - std::min(address, window.begin + window.size);
}

}  // namespace

AddressMap::AddressMap(const LaunchState& state) : state_(state) {
  FindUnwritten();
  AddBuffers();
  AddVariables();
  FindPointers();
}

void AddressMap::AddBuffers() {
  for (const Buffer& buffer : state_.launch.buffers) {
    global_.push_back({.begin = reinterpret_cast<uint64_t>(buffer.data),
                       .size = static_cast<uint64_t>(buffer.size),
                       .name = buffer.name,
                       .buffer = static_cast<int>(global_.size()),
                       .is_writable = buffer.use != Buffer::Use::kRead,
                       .has_unwritten = !buffer.unwritten.empty()});
  }
  for (Window& window : global_) {
    const auto begin = static_cast<int64_t>(window.begin);
    window.has_values = std::ranges::none_of(unwritten_, [&](ByteRange range) {
      return range.begin <= begin &&
             std::cmp_greater_equal(range.end - begin, window.size);
    });
    window.is_tracked = std::ranges::any_of(global_, [&](const Window& other) {
      return other.is_writable && other.begin < window.begin + window.size &&
             window.begin < other.begin + other.size;
    });
  }
}

void AddressMap::AddVariables() {
  const Kernel& kernel = state_.kernel;
  const Launch& launch = state_.launch;
  global_.push_back(
      {.begin = reinterpret_cast<uint64_t>(launch.parameters.data()),
       .size = launch.parameters.size(),
       .name = "the kernel's parameters",
       .is_constant = true});
  for (const auto& [variable, offset] : kernel.module->stored()) {
    const bool is_constant = variable->space == Space::kConst;
    global_.push_back(
        {.begin = reinterpret_cast<uint64_t>(state_.variables) + offset,
         .size = variable->bytes(),
         .name = absl::StrCat("variable \"", variable->name, "\""),
         .is_writable = !is_constant,
         .is_constant = is_constant,
         .is_tracked = !is_constant,
         .has_values = true});
  }
  const auto add_shared = [&](uint64_t begin, uint64_t size, std::string name) {
    shared_.push_back({.begin = begin,
                       .size = size,
                       .name = std::move(name),
                       .is_writable = true,
                       .is_tracked = true,
                       .has_unwritten = true});
  };
  for (const auto& [variable, offset, name] : kernel.shared) {
    add_shared(offset, variable.bytes,
               absl::StrCat("shared variable \"", name, "\""));
  }
  add_shared(kernel.dynamic_shared_offset, launch.shared_bytes,
             "dynamic shared memory");
}

// A byte is unwritten if every buffer that holds it says so.
void AddressMap::FindUnwritten() {
  struct Change {
    int buffers = 0;
    int unwritten = 0;
  };
  std::map<int64_t, Change> changes;
  for (const Buffer& buffer : state_.launch.buffers) {
    const auto base = reinterpret_cast<int64_t>(buffer.data);
    ++changes[base].buffers;
    --changes[base + buffer.size].buffers;
    for (const auto [begin, end] : buffer.unwritten) {
      ++changes[base + begin].unwritten;
      --changes[base + end].unwritten;
    }
  }
  Change total;
  int64_t previous = 0;
  for (const auto& [address, change] : changes) {
    if (total.buffers > 0 && total.unwritten == total.buffers) {
      if (unwritten_.empty() || unwritten_.back().end != previous)
        unwritten_.push_back({previous});
      unwritten_.back().end = address;
    }
    total.buffers += change.buffers;
    total.unwritten += change.unwritten;
    previous = address;
  }
}

void AddressMap::FindPointers() {
  const std::vector<uint32_t>& origins = state_.kernel.entry->origins;
  for (size_t i = 0; i < origins.size(); ++i) {
    Pointer& pointer = pointers_[i];
    std::memcpy(&pointer.value, &state_.launch.parameters[origins[i]], 8);
    for (const Window& window : global_) {
      const bool starts_here = window.begin == pointer.value;
      if (window.buffer < 0 ||
          !(starts_here || window.Holds(pointer.value, 1))) {
        continue;
      }
      if (pointer.window == nullptr ||
          (starts_here && window.size >= pointer.window->size)) {
        pointer.window = &window;
      }
      pointer_set_ |= uint64_t{1} << i;
    }
  }
}

void AddressMap::Refuse(Fault::Kind kind, const Request& request,
                        const Window* window, std::string_view problem,
                        std::string_view fix) const {
  const std::string_view verb = request.writes ? "writes " : "reads ";
  if (window == nullptr) {
    throw Stop{
        ThreadFault(state_, kind, request.spot,
                    absl::StrCat(verb, request.bytes, " bytes at 0x",
                                 absl::Hex(request.address), ", ", problem),
                    fix)};
  }
  const Bytes bytes = window->BytesAt(request.address, request.bytes);
  throw Stop{WithBytes(
      ThreadFault(state_, kind, request.spot,
                  absl::StrCat(verb, Describe(bytes), ", ", problem), fix),
      bytes)};
}

// With a pointer, only the buffers that it points into will do.
const Window& AddressMap::Find(const std::vector<Window>& windows,
                               const Pointer* pointer,
                               const Request& request) const {
  const Window* read_only = nullptr;
  for (const Window& window : windows) {
    if (!window.Holds(request.address, request.bytes) ||
        (pointer != nullptr && !window.Holds(pointer->value, 1))) {
      continue;
    }
    if (window.is_writable || !request.writes) return window;
    read_only = &window;
  }
  if (read_only != nullptr) {
    Refuse(Fault::Kind::kUndeclaredWrite, request, read_only,
           "which it may only read",
           "declare the write, or keep the kernel within its outputs");
  }
  const auto distance = [&](const Window& window) {
    return DistanceFrom(window, request.address);
  };
  const Window* nearest =
      pointer != nullptr ? pointer->window
                         : &*std::ranges::min_element(windows, {}, distance);
  if (pointer == nullptr && distance(*nearest) > kNearBytes) {
    Refuse(Fault::Kind::kOutOfRange, request, nullptr,
           "which are in none of its arguments or variables",
           "correct the address, or pass that memory as an argument");
  }
  Refuse(Fault::Kind::kOutOfRange, request, nearest,
         absl::StrCat("which has ", nearest->size, " bytes"),
         "correct the index, or guard the access");
}

void AddressMap::Locate(Warp& warp, const Frame& frame, int line,
                        const Access& access, int bytes, bool writes,
                        Lanes lanes, Targets& targets) {
  const uint64_t origins = access.involved & pointer_set_;
  const Pointer* pointer =
      std::has_single_bit(origins) && (origins & access.summed) != 0
          ? &pointers_[std::countr_zero(origins)]
          : nullptr;
  const Window* global = nullptr;
  const Window* shared = nullptr;
  if (pointer != nullptr && (pointer->window->is_writable || !writes)) {
    global = pointer->window;
  }
  const uint64_t misalignment = access.bytes() - 1;
  Lanes in_global = 0;
  Lanes in_shared = 0;
  ForEachLane(lanes, [&](int lane) {
    uint64_t address = targets.addresses[lane];
    Space space = access.space;
    if (space == Space::kGeneric) {
      if (address >> 32 == kSharedWindow >> 32) space = Space::kShared;
      if (address >> 32 == kLocalWindow >> 32) space = Space::kLocal;
    }
    const auto request = [&] {
      return Request{SpotOf(warp, lane, line), address, bytes, writes};
    };
    const Window* window = nullptr;
    if (space == Space::kShared) {
      address = static_cast<uint32_t>(address);
      if (shared == nullptr || !shared->Holds(address, bytes)) {
        shared = &Find(shared_, nullptr, request());
      }
      window = shared;
      in_shared |= LaneBit(lane);
      targets.data[lane] = &warp.block->shared[address];
    } else if (space == Space::kLocal) {
      address = static_cast<uint32_t>(address);
      if (address + bytes > frame.local_end) {
        const Window stack = {.name = "its local memory"};
        Refuse(Fault::Kind::kOutOfRange, request(), &stack,
               absl::StrCat("which has ", frame.local_end, " bytes"),
               "correct the index");
      }
      targets.data[lane] = warp.LocalOf(lane) + address;
    } else {
      if (global == nullptr || !global->Holds(address, bytes)) {
        global = &Find(global_, pointer, request());
      }
      window = global;
      in_global |= LaneBit(lane);
      targets.data[lane] = reinterpret_cast<std::byte*>(address);
    }
    if (address & misalignment) {
      Refuse(Fault::Kind::kMisaligned, request(), window,
             absl::StrCat("whose address is no multiple of ", access.bytes()),
             "align the address, or use narrower accesses");
    }
    targets.addresses[lane] = address;
    targets.windows[lane] = window;
  });
  targets.global = in_global;
  targets.shared = in_shared;
}

}  // namespace sluice::sim::ptx
