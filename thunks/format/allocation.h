// A program's memory: allocations, and the slices of them that thunks use.

#ifndef SLUICE_THUNKS_FORMAT_ALLOCATION_H_
#define SLUICE_THUNKS_FORMAT_ALLOCATION_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "sluice/runtime/base/interval_map.h"
#include "sluice/runtime/memory_kind.h"
#include "sluice/runtime/shape.h"

namespace sluice::internal {

struct Allocation {
  enum class Kind : uint8_t { kTemporary, kParameter, kResult, kConstant };

  bool is_writable() const {
    return kind == Kind::kParameter ? donatable : kind != Kind::kConstant;
  }

  const std::string& shown_name() const { return label.empty() ? name : label; }

  std::string name;
  Kind kind = Kind::kTemporary;
  Shape shape;
  MemoryKind memory = MemoryKind::kDevice;
  bool donatable = false;
  std::string data;  // Of a constant.
  std::string label;

  // Set by the memory planner: it is to be saved as part of another.
  const Allocation* home = nullptr;
  size_t home_offset = 0;

  // Which of a run's raw buffers holds it, and where.
  int slot = 0;
  size_t slot_offset = 0;
};

// It lies within its allocation, aligned to its element type.
struct ShapedSlice {
  const Allocation* allocation = nullptr;
  size_t offset = 0;
  Shape shape;

  size_t size() const { return shape.byte_size(); }
  Interval bytes() const {
    return {static_cast<int64_t>(offset),
            static_cast<int64_t>(offset + size())};
  }
  MemoryKind memory() const { return allocation->memory; }

  bool Overlaps(const ShapedSlice& other) const {
    return allocation == other.allocation && size() > 0 && other.size() > 0 &&
           offset < other.offset + other.size() &&
           other.offset < offset + size();
  }
  bool HasSameBytes(const ShapedSlice& other) const {
    return allocation == other.allocation && offset == other.offset &&
           size() == other.size();
  }

  // "x f32[2,3]", or "x+16 f32[2]" from the seventeenth byte on.
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const ShapedSlice& slice) {
    sink.Append(slice.allocation->shown_name());
    if (slice.offset > 0) sink.Append("+" + std::to_string(slice.offset));
    sink.Append(" " + slice.shape.ToString());
  }
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_FORMAT_ALLOCATION_H_
