// PTX as it is written. Names point into the text, which must outlive them.

#ifndef SLUICE_GPU_SIM_PTX_SYNTAX_TREE_H_
#define SLUICE_GPU_SIM_PTX_SYNTAX_TREE_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "sluice/gpu/sim/ptx/syntax/type.h"

namespace sluice::sim::ptx {

enum class Space : uint8_t {
  kGeneric,
  kGlobal,
  kConst,
  kParam,
  kShared,
  kLocal,
  kRegister,
};

// A number, or a name with a number added to it.
struct Term {
  enum class Kind : uint8_t { kName, kInteger, kFloat32, kFloat64 };

  Kind kind = Kind::kInteger;
  bool negated = false;  // `!p`
  std::string_view name;
  uint64_t bits = 0;
};

struct Operand {
  enum class Kind : uint8_t {
    kTerm,
    kAddress,  // [a + 4]
    kVector,   // {a, b}
    kPair,     // p|q
    kList,     // (a, b), in a call
  };

  Kind kind = Kind::kTerm;
  absl::InlinedVector<Term, 1> terms;
};

struct Declaration {
  // One element's first value. A name stands for its address.
  struct Initial {
    uint64_t element = 0;
    Term value;
    uint8_t shift = 0;  // The bits to drop, where an address is given by bytes.
  };

  uint64_t bytes() const { return elements * vector * BytesOf(type); }

  int line = 0;
  Space space = Space::kRegister;
  Type type = Type::kB8;
  std::string_view name;
  uint32_t vector = 1;
  uint32_t alignment = 1;
  uint64_t elements = 1;  // Over all dimensions. 0 if the size is left open.
  std::optional<uint32_t> numbered;  // The 8 of `%r<8>`.
  bool is_array = false;
  bool is_external = false;
  bool is_pointer = false;
  std::vector<Initial> initial;
};

struct Command {
  int line = 0;
  std::optional<Term> guard;
  std::string_view opcode;
  std::vector<Operand> operands;
};

struct Label {
  int line = 0;
  std::string_view name;
  bool marks_code = true;  // Otherwise it names a prototype or a list.
  std::vector<std::string_view> targets;  // Of .branchtargets.
};

// Where the code that follows came from, by .loc.
struct Location {
  using Point = std::array<uint64_t, 3>;  // The file's number, line and column.

  int line = 0;
  Point source = {};
  std::optional<Point> inlined_at;
};

struct OpenScope {};
struct CloseScope {};

using Statement =
    std::variant<Command, Declaration, Label, Location, OpenScope, CloseScope>;

struct FunctionText {
  int line = 0;
  std::string_view name;
  bool is_kernel = false;
  std::vector<Declaration> results;
  std::vector<Declaration> parameters;
  std::optional<std::array<uint32_t, 3>> max_threads;
  std::optional<std::array<uint32_t, 3>> required_threads;
  std::string_view unsupported;  // What in its head the engine cannot run.

  // Between the braces. Large modules have many functions that are never
  // launched, so a body is parsed only when it is needed.
  std::optional<std::string_view> body;
  int body_line = 0;
};

struct ModuleText {
  int version = 0;  // Such as 87.
  int target = 0;   // Such as 90.
  std::vector<Declaration> variables;
  std::vector<FunctionText> functions;
  std::map<uint64_t, std::string> files;
};

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_SYNTAX_TREE_H_
