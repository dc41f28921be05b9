#include "sluice/compiler/vhlo/module.h"

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/vhlo/byte_reader.h"

namespace sluice::compiler::vhlo {
namespace {

constexpr std::string_view kMagic = "ML\xefR";
constexpr uint64_t kVersion = 6;
constexpr int kDeepestRegion = 64;
constexpr ValueId kUndefined = -1;

enum Section : uint8_t {
  kStrings = 0,
  kDialects = 1,
  kEntryBytes = 2,
  kEntrySizes = 3,
  kOperations = 4,
  kProperties = 8,
  kSectionCount = 9,
  kIsAligned = 0x80,
};

// Which parts an operation has.
enum Part : uint8_t {
  kHasExtras = 1,
  kHasResults = 2,
  kHasOperands = 4,
  kHasSuccessors = 8,
  kHasRegions = 16,
  kHasUseOrders = 32,
  kHasProperties = 64,
};

// The order of each value's uses means nothing to a program.
void SkipUseOrders(ByteReader& in, size_t values) {
  for (size_t n = values > 1 ? in.Count() : 1; n > 0; --n) {
    if (values > 1) in.Unsigned();
    for (uint64_t k = in.UnsignedAndFlag().value; k > 0; --k) in.Unsigned();
  }
}

class Reader {
 public:
  explicit Reader(std::string_view bytecode) : bytecode_(bytecode) {}

  Module Read() && {
    ReadSections();
    ReadStrings(ByteReader(sections_[kStrings]));
    ReadDialects(ByteReader(sections_[kDialects]));
    ReadEntries(ByteReader(sections_[kEntrySizes]),
                ByteReader(sections_[kEntryBytes]));
    if (ByteReader in(sections_[kProperties]); !in.empty()) {
      for (size_t n = in.Count(); n > 0; --n) properties_.push_back(in.Blob());
    }
    ByteReader in(sections_[kOperations]);
    Scope scope;
    Region top = ReadBlock(in, scope, 0);
    Require(top.operations.size() == 1 && top.operations[0].name == "module" &&
                top.operations[0].regions.size() == 1,
            "the bytecode does not hold one module");
    module_.root = std::move(top.operations[0]);
    return std::move(module_);
  }

 private:
  // The values that operands can name. Each region reserves a run of places.
  struct Scope {
    std::vector<ValueId> values;
    size_t next = 0;
  };

  void ReadSections() {
    Require(bytecode_.starts_with(kMagic), "the program is not MLIR bytecode");
    ByteReader in(bytecode_.substr(kMagic.size()));
    if (const uint64_t version = in.Unsigned(); version != kVersion) {
      Unsupported("MLIR bytecode of version ", version,
                  " is not supported; only version ", kVersion, " is");
    }
    while (in.Byte() != 0) {  // The producer's name.
    }
    while (!in.empty()) {
      const uint8_t header = in.Byte();
      const uint64_t size = in.Unsigned();
      if ((header & kIsAligned) != 0) {
        const uint64_t alignment = in.Unsigned();
        Require(alignment > 0, "a section has no valid alignment");
        while ((bytecode_.size() - in.rest().size()) % alignment != 0)
          in.Byte();
      }
      const int id = header & ~kIsAligned;
      Require(id < kSectionCount, "the bytecode has an unknown section");
      sections_[id] = in.Bytes(size);
    }
  }

  // The sizes come in reverse order, and count a final NUL.
  void ReadStrings(ByteReader in) {
    std::vector<uint64_t> sizes(in.Count());
    for (uint64_t& size : sizes) size = in.Unsigned();
    for (; !sizes.empty(); sizes.pop_back()) {
      Require(sizes.back() > 0, "a string has no end");
      tables_.strings.push_back(in.Bytes(sizes.back() - 1));
      in.Byte();
    }
  }

  void ReadDialects(ByteReader in) {
    for (size_t n = in.Count(); n > 0; --n) {
      const auto [name, has_version] = in.UnsignedAndFlag();
      dialects_.push_back(Lookup(tables_.strings, name));
      if (has_version) NestedSection(in);
    }
    in.Unsigned();  // The number of names in all.
    while (!in.empty()) {
      const std::string_view dialect = Lookup(dialects_, in.Unsigned());
      for (size_t n = in.Count(); n > 0; --n) {
        names_.emplace_back(
            dialect, Lookup(tables_.strings, in.UnsignedAndFlag().value));
      }
    }
  }

  void ReadEntries(ByteReader sizes, ByteReader bytes) {
    const size_t attributes = sizes.Count();
    sizes.Unsigned();  // The rest are types.
    while (!sizes.empty()) {
      const std::string_view dialect = Lookup(dialects_, sizes.Unsigned());
      for (size_t n = sizes.Count(); n > 0; --n) {
        const auto [size, is_binary] = sizes.UnsignedAndFlag();
        (tables_.attributes.size() < attributes ? tables_.attributes
                                                : tables_.types)
            .push_back({is_binary ? dialect : "", bytes.Bytes(size)});
      }
    }
  }

  static ByteReader NestedSection(ByteReader& in) {
    Require(in.Byte() < kSectionCount, "the bytecode has an unknown section");
    return ByteReader(in.Blob());
  }

  ValueId NewValue(uint64_t type) {
    module_.types.emplace_back(tables_, type);
    return static_cast<ValueId>(module_.types.size() - 1);
  }

  static void Define(const std::vector<ValueId>& values, Scope& scope) {
    Require(values.size() <= scope.values.size() - scope.next,
            "a region has more values than it declares");
    for (const ValueId value : values) scope.values[scope.next++] = value;
  }

  Region ReadRegion(ByteReader& in, Scope& scope, int depth) {
    Require(depth <= kDeepestRegion, "regions are nested too deeply");
    const uint64_t blocks = in.Unsigned();
    if (blocks == 0) return {};
    if (blocks > 1) Unsupported("a region has several blocks");
    const size_t outer_size = scope.values.size();
    const size_t outer_next = std::exchange(scope.next, outer_size);
    scope.values.resize(outer_size + in.Count(), kUndefined);
    Region region = ReadBlock(in, scope, depth);
    Require(scope.next == scope.values.size(),
            "a region has fewer values than it declares");
    scope.values.resize(outer_size);
    scope.next = outer_next;
    return region;
  }

  Region ReadBlock(ByteReader& in, Scope& scope, int depth) {
    Region region;
    const auto [operations, has_arguments] = in.UnsignedAndFlag();
    if (has_arguments) {
      for (size_t n = in.Count(); n > 0; --n) {
        const auto [type, has_location] = in.UnsignedAndFlag();
        region.argument_locations.push_back(
            has_location ? Attribute(tables_, in.Unsigned()) : Attribute());
        region.arguments.push_back(NewValue(type));
      }
      if (in.Byte() != 0) SkipUseOrders(in, region.arguments.size());
      Define(region.arguments, scope);
    }
    for (uint64_t n = operations; n > 0; --n) {
      region.operations.push_back(ReadOperation(in, scope, depth));
      Define(region.operations.back().results, scope);
    }
    return region;
  }

  void ReadProperties(ByteReader in, Operation& op, int depth) {
    if (op.dialect == "vhlo") {
      Require(in.rest().size() <= 256, "an operation has too many attributes");
      while (!in.empty()) op.properties.emplace_back(tables_, in.Unsigned());
    } else if (depth == 0) {
      const auto [name, is_present] = in.UnsignedAndFlag();
      if (is_present) module_.name = Attribute(tables_, name).AsString();
    }
  }

  Operation ReadOperation(ByteReader& in, Scope& scope, int depth) {
    const auto [dialect, name] = Lookup(names_, in.Unsigned());
    const uint8_t parts = in.Byte();
    const auto has = [parts](Part part) { return (parts & part) != 0; };
    Operation op = {dialect, name, Attribute(tables_, in.Unsigned())};
    if (has(kHasExtras)) op.extras = Attribute(tables_, in.Unsigned());
    if (has(kHasProperties)) {
      ReadProperties(ByteReader(Lookup(properties_, in.Unsigned())), op, depth);
    }
    for (size_t n = has(kHasResults) ? in.Count() : 0; n > 0; --n) {
      op.results.push_back(NewValue(in.Unsigned()));
    }
    for (size_t n = has(kHasOperands) ? in.Count() : 0; n > 0; --n) {
      op.operands.push_back(Lookup(scope.values, in.Unsigned()));
      Require(op.operands.back() != kUndefined,
              "a value is used before it is defined");
    }
    if (has(kHasSuccessors)) Unsupported(op.PublicName(), " is not supported");
    if (has(kHasUseOrders)) SkipUseOrders(in, op.results.size());
    if (!has(kHasRegions)) return op;

    // Isolated regions have a section, and a numbering, of their own.
    const auto [regions, isolated] = in.UnsignedAndFlag();
    ByteReader own_bytes = isolated ? NestedSection(in) : ByteReader();
    Scope own_scope;
    for (uint64_t n = regions; n > 0; --n) {
      op.regions.push_back(ReadRegion(isolated ? own_bytes : in,
                                      isolated ? own_scope : scope, depth + 1));
    }
    return op;
  }

  const std::string_view bytecode_;
  Module module_ = {.tables = std::make_unique<Tables>()};
  Tables& tables_ = *module_.tables;
  std::array<std::string_view, kSectionCount> sections_;
  std::vector<std::string_view> dialects_;
  std::vector<std::pair<std::string_view, std::string_view>> names_;
  std::vector<std::string_view> properties_;
};

void ListUsers(const Operation& owner, Module& module) {
  for (const Region& region : owner.regions) {
    for (const Operation& op : region.operations) {
      for (const ValueId operand : op.operands)
        module.users[operand].push_back(&op);
      ListUsers(op, module);
    }
  }
}

}  // namespace

std::string Operation::PublicName() const {
  if (dialect != "vhlo") return absl::StrCat(dialect, ".", name);
  return absl::StrCat("stablehlo.", name.substr(0, name.rfind("_v")));
}

Module ReadModule(std::string_view bytecode) {
  Module module = Reader(bytecode).Read();
  module.users.resize(module.types.size());
  ListUsers(module.root, module);
  return module;
}

}  // namespace sluice::compiler::vhlo
