// Turns `wmma.load` and `wmma.store` into plain loads and stores, by which each
// lane moves the elements that arithmetic/tile.h gives it.

#include <cstdint>
#include <optional>
#include <utility>

#include "sluice/gpu/sim/ptx/arithmetic/tile.h"
#include "sluice/gpu/sim/ptx/code/addressing.h"
#include "sluice/gpu/sim/ptx/code/decode.h"
#include "sluice/gpu/sim/ptx/code/special.h"

namespace sluice::sim::ptx {
namespace {

class TileMover {
 public:
  TileMover(Emitter& emitter, const Tile& tile, bool by_columns, bool stores)
      : emitter_(emitter),
        tile_(tile),
        stores_(stores),
        transposes_(by_columns && tile.role == TileRole::kSum),
        line_length_(by_columns && !transposes_ ? tile.rows() : tile.columns()),
        access_{.space = TakeSpace(emitter), .element_bytes = 4} {
    const bool has_stride = emitter.operand_count() > 2;
    emitter.ExpectOperands(2 + has_stride);
    stride_ = has_stride ? emitter.Source(emitter.term(2), Type::kU32)
                         : Word(by_columns ? tile.rows() : tile.columns());
    base_ = BindAddress(emitter, stores ? 0 : 1, access_);
    if (access_.space == Space::kConst || access_.space == Space::kLocal) {
      emitter.Invalid("it works on global and shared memory");
    }
  }

  void MoveAll() {
    const RegisterIds values =
        emitter_.Elements(emitter_.operand(stores_ ? 1 : 0),
                          tile_.register_type(), tile_.registers(), !stores_);
    WaitForWarp();
    // A result may be in the register that held the address or the stride.
    RegisterIds addresses;
    const bool in_halves = transposes_ && tile_.element_bytes() == 2;
    for (int i = 0; i < tile_.registers(); ++i) {
      addresses.push_back(AddressOfElement(i, 0));
      if (in_halves) addresses.push_back(AddressOfElement(i, 1));
    }
    if (in_halves) access_.element_bytes = 2;
    for (int i = 0; i < tile_.registers(); ++i) {
      Move(addresses[in_halves ? 2 * i : i], values[i]);
      if (in_halves) MoveUpperHalf(addresses[2 * i + 1], values[i]);
    }
  }

 private:
  RegisterId Word(int value) { return emitter_.Constant(value, Type::kU32); }

  void WaitForWarp() {
    Uses uses(kCollectiveOperandCount, {Word(0)});
    uses[kMembers] = {emitter_.Constant(kAllLanes, Type::kU32)};
    uses[kWordResult] = {emitter_.Temporary(Type::kB32), true};
    uses[kPredicateResult] = {emitter_.Temporary(Type::kPred), true};
    emitter_.Emit({.flags = static_cast<uint32_t>(Collective::kSyncWarp),
                   .detail = 4,
                   .action = Action::kCollective},
                  std::move(uses));
  }

  // Of the element at `part` within each lane's register number `index`.
  RegisterId AddressOfElement(int index, int part) {
    const int per_word = 4 / tile_.element_bytes();
    const RegisterId lane =
        emitter_.PresetRegister(Preset::Kind::kSpecial, Type::kU32,
                                static_cast<uint64_t>(Special::kLane));
    const RegisterId element = emitter_.Evaluate(
        "mad.lo.u32",
        {lane, Word(per_word),
         Word(index * kWarpSize * per_word % tile_.elements() + part)});
    RegisterId line =
        emitter_.Evaluate("div.u32", {element, Word(line_length_)});
    RegisterId place =
        emitter_.Evaluate("and.b32", {element, Word(line_length_ - 1)});
    if (transposes_) std::swap(line, place);
    const RegisterId address = emitter_.Evaluate(
        access_.has_wide_address ? "mad.wide.u32" : "mad.lo.u32",
        {emitter_.Evaluate("mad.lo.u32", {line, stride_, place}),
         Word(tile_.element_bytes()), base_});
    emitter_.draft().steps.back().flow = Draft::Flow::kLastAdded;
    return address;
  }

  void Move(RegisterId address, RegisterId value) {
    emitter_.Emit({.detail = AddAccess(emitter_, access_),
                   .action = stores_ ? Action::kStore : Action::kLoad},
                  {{address}, {value, !stores_}});
  }

  void MoveUpperHalf(RegisterId address, RegisterId value) {
    if (stores_) {
      return Move(address, emitter_.Evaluate("shr.u32", {value, Word(16)}));
    }
    const RegisterId half = emitter_.Temporary(Type::kB32);
    Move(address, half);
    emitter_.Emit("mad.lo.u32", {value, half, Word(1 << 16), value});
  }

  Emitter& emitter_;
  const Tile tile_;
  const bool stores_;
  const bool transposes_;  // Memory and the registers have different orders.
  const int line_length_;  // Of a row or a column, in the registers' order.
  Access access_;
  RegisterId base_ = 0;
  RegisterId stride_ = 0;
};

}  // namespace

bool DecodeTileTransfer(Emitter& emitter) {
  Opcode& opcode = emitter.opcode();
  if (opcode.family() != "wmma" || opcode.Has("mma")) return false;
  const std::optional<int> shape = TakeTileShape(opcode);
  if (!shape) emitter.Unsupported();
  const bool stores = opcode.Take("store");
  const std::optional<int> role =
      opcode.TakeOneOf({"a", "b", stores ? "d" : "c"});
  const std::optional<int> layout = opcode.TakeOneOf({"row", "col"});
  const std::optional<int> element = TakeTileElement(opcode);
  if (!(stores ? role == 2 : role && opcode.Take("load")) || !layout ||
      !element || !opcode.Take("sync") || !opcode.Take("aligned")) {
    emitter.Invalid("it needs a matrix, .sync, .aligned, a layout and a type");
  }
  const Tile tile = {kTileShapes[*shape], static_cast<TileRole>(*role),
                     static_cast<TileElement>(*element)};
  if (!tile.is_valid()) emitter.Invalid("that matrix cannot have that type");
  emitter.Require(tile.least_target(), 63);
  TileMover(emitter, tile, layout == 1, stores).MoveAll();
  return true;
}

}  // namespace sluice::sim::ptx
