#include "sluice/gpu/sim/ptx/memory/undo_log.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <ranges>

namespace sluice::sim::ptx {

void UndoLog::KeepPiece(Key key, uint64_t begin, uint64_t end) {
  if (!kept_.insert(key).second) return;
  begin = std::max(begin, key.first * kPieceBytes);
  end = std::min(end, (key.first + 1) * kPieceBytes);
  Piece& piece = pieces_.emplace_back();
  piece.data = reinterpret_cast<std::byte*>(begin);
  piece.size = end - begin;
  std::memcpy(piece.bytes.data(), piece.data, piece.size);
}

// Where buffers overlap, the piece that was kept first has the oldest bytes.
void UndoLog::Undo() {
  for (const Piece& piece : std::views::reverse(pieces_)) {
    std::memcpy(piece.data, piece.bytes.data(), piece.size);
  }
}

}  // namespace sluice::sim::ptx
