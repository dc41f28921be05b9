// Lists the large allocations of one memory space, so that an error can say
// what has filled it. Thread-safe.

#ifndef SLUICE_RUNTIME_MEMORY_MEMORY_CENSUS_H_
#define SLUICE_RUNTIME_MEMORY_MEMORY_CENSUS_H_

#include <cstddef>
#include <list>
#include <mutex>
#include <optional>
#include <string>

#include "sluice/runtime/async/async_value.h"
#include "sluice/runtime/base/object_pool.h"
#include "sluice/runtime/shape.h"

namespace sluice::internal {

class MemoryCensus {
 public:
  // Smaller allocations are not listed, so small runs pay nothing.
  static constexpr size_t kSmallest = size_t{16} << 10;

  struct Entry {
    size_t size;
    const AsyncValue* allocation;  // The entry counts once this has succeeded.
    std::optional<Shape> shape;
  };
  using List = std::list<Entry, PoolAllocator<Entry>>;
  using Position = List::iterator;

  // `allocation` outlives the entry.
  Position Add(size_t size, const AsyncValue& allocation);
  void SetShape(Position position, const Shape& shape);
  void Remove(Position position);

  // For instance "3 of f32[512,512] (3.0 MiB)", for the few largest
  // groups. Empty if nothing is listed.
  std::string DescribeLargest() const;

 private:
  mutable std::mutex mutex_;
  List entries_;
};

// For instance "1.5 GiB".
std::string FormatBytes(size_t bytes);

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_MEMORY_MEMORY_CENSUS_H_
