// Keeps what memory held before a launch first wrote it, so that the launch can
// be run again.

#ifndef SLUICE_GPU_SIM_PTX_MEMORY_UNDO_LOG_H_
#define SLUICE_GPU_SIM_PTX_MEMORY_UNDO_LOG_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace sluice::sim::ptx {

class UndoLog {
 public:
  // Call it before an aligned write of up to 16 bytes at `address`. Only bytes
  // of the buffer, from `begin` up to `end`, are ever touched.
  void Keep(uint64_t address, uint64_t begin, uint64_t end) {
    const Key key = {address / kPieceBytes, begin ^ (end << 16)};
    if (key != last_) KeepPiece(last_ = key, begin, end);
  }

  void Undo();

  int64_t bytes() const {
    return static_cast<int64_t>(pieces_.size() * sizeof(Piece) +
                                kept_.capacity() * sizeof(Key));
  }

 private:
  static constexpr uint64_t kPieceBytes = 512;

  // A piece's number, and a word that tells the buffers that share it apart.
  using Key = std::pair<uint64_t, uint64_t>;

  struct Piece {
    std::byte* data;
    size_t size;
    std::array<std::byte, kPieceBytes> bytes;
  };

  void KeepPiece(Key key, uint64_t begin, uint64_t end);

  Key last_;
  absl::flat_hash_set<Key> kept_;
  std::deque<Piece> pieces_;
};

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_MEMORY_UNDO_LOG_H_
