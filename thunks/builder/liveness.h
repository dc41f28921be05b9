// When each buffer holds something that a program still needs.
//
// With memory_planner.h, this is the project's one model of memory. It knows
// operations only by the buffers that they touch. So the program builder can
// describe its thunks to it, and a compiler the thunks that it is about to
// emit, and both get the same answer.
//
// A position counts operations in program order, nested ones included. A value
// that one iteration of a loop may leave for the next lives through the whole
// loop.

#ifndef SLUICE_THUNKS_BUILDER_LIVENESS_H_
#define SLUICE_THUNKS_BUILDER_LIVENESS_H_

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"

namespace sluice::internal {

struct Lifetime {
  static constexpr int kSeveralStreams = -1;

  // Both included. A parameter's `begin` and a result's `end` mean nothing.
  int64_t begin = 0;
  int64_t end = 0;

  // The one stream that uses it. Program order says nothing about several.
  int stream = 0;

  // The operation at `begin` writes it whole, or the one at `end` reads it
  // whole, and that operation works in place.
  bool begins_in_place = false;
  bool ends_in_place = false;

  // The position of the latest Done of host work that holds up its first use,
  // and any use; or -1.
  int64_t first_held_up_by = -1;
  int64_t held_up_by = -1;
};

class Liveness {
 public:
  struct Access {
    int buffer;  // The caller numbers its buffers from 0.
    bool is_whole;
  };

  // The flags are those of ThunkEffects. A Done repeats the accesses of its
  // Start, as partial writes, since the call uses its buffers until then.
  struct Operation {
    std::vector<Access> reads;
    std::vector<Access> writes;
    int stream = 0;
    bool in_place = false;
    bool partial_writes = false;
    bool has_side_effects = false;
    bool waits_for_host = false;
  };

  // How often a body runs each time that its owner does.
  enum class Repeats : uint8_t { kOnce, kAtMostOnce, kAnyNumber };

  explicit Liveness(size_t buffers) : uses_(buffers) {}

  // Appends an operation, and returns its position.
  int64_t Add(const Operation& operation);

  // The operations that `body` adds are nested in the one at `owner`.
  void Nest(int64_t owner, Repeats repeats, absl::FunctionRef<void()> body);

  int64_t size() const { return std::ssize(places_); }

  // The position of the last operation nested in this one, or else its own.
  int64_t LastWithin(int64_t position) const { return places_[position].last; }

  // Empty if nothing touches the buffer. One that `escapes` comes from the
  // caller or goes back to it.
  std::optional<Lifetime> LifetimeOf(int buffer, bool escapes) const;

 private:
  // Where an operation sits. A body that runs exactly once counts as part of
  // the body around it.
  struct Place {
    int body = 0;
    int64_t parent = -1;  // The operation that owns `body`.
    int depth = 0;
    int64_t outermost_loop = -1;
    int64_t last = 0;
  };

  struct Uses {
    Lifetime lifetime;  // So far, from the first use to the last.
    bool first_overwrites = false;
    int64_t written_after = -1;  // The Done that holds up its last write.
  };

  int64_t HeldUpBy(const Operation& operation) const;

  std::vector<Place> places_;              // By position.
  std::vector<std::optional<Uses>> uses_;  // By buffer.
  Place current_;
  int bodies_ = 0;
  int64_t last_done_ = -1;
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_BUILDER_LIVENESS_H_
