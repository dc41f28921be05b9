// Names thunks in the user's terms.
//
// A thunk has its node's label, which is the user's scope. All of a step's
// copies and host calls tend to share one, so each of those also says which
// parameter it works on: "jit(step)/device_put of weights['embedding']". The
// copy of what a host call has computed is "for" that call's parameter.

#ifndef SLUICE_COMPILER_EMIT_NAMES_H_
#define SLUICE_COMPILER_EMIT_NAMES_H_

#include <string>
#include <vector>

#include "sluice/compiler/ir/computation.h"
#include "sluice/compiler/memory/buffers.h"

namespace sluice::compiler {

class ThunkNamer {
 public:
  // Both outlive it.
  ThunkNamer(const Computation& computation,
             const BufferAssignment& assignment);

  // It must see every operation, in order, to follow parameters through their
  // copies. An empty name leaves the choice to the builder.
  std::string NameOf(const BufferOperation& operation);

 private:
  struct Subject {
    const std::string* label = nullptr;
    bool is_itself = true;
  };

  Subject SubjectOf(const BufferOperation& operation) const;

  // By buffer: the label of a parameter or a result, if there is one that the
  // buffer holds, is a copy of, or was computed for by a host call.
  std::vector<Subject> subjects_;
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_EMIT_NAMES_H_
