#include "sluice/gpu/sim/launch/fatbin.h"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "sluice/kernels/code/image_check.h"
#include "sluice/runtime/base/errors.h"

namespace sluice::sim {
namespace {

// What comes before each image. NVIDIA does not publish this layout.
struct ImageHeader {
  static constexpr uint16_t kPtx = 1;
  static constexpr uint64_t kLz4 = 0x2000;
  static constexpr uint64_t kZstd = 0x8000;
  static constexpr uint64_t kOneDevice = 0x100000;  // As compute_90a is.

  bool RunsOn(int capability) const {
    return (flags & kOneDevice) != 0 ? std::cmp_equal(arch, capability)
                                     : std::cmp_less_equal(arch, capability);
  }

  uint16_t kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t padded_size;
  uint32_t compressed_size;
  uint32_t options;
  uint32_t code_version;
  uint32_t arch;
  uint64_t name;
  uint64_t flags;
  uint64_t reserved;
  uint64_t plain_size;
};

constexpr size_t kFatbinHeaderBytes = 16;
constexpr uint64_t kMaxPlainBytes = uint64_t{1} << 30;

std::optional<std::string> Decompress(const ImageHeader& header,
                                      std::string_view bytes) {
  if ((header.flags & (ImageHeader::kLz4 | ImageHeader::kZstd)) == 0) {
    return std::string(bytes);
  }
  if (header.compressed_size > bytes.size() ||
      header.compressed_size > kMaxPlainBytes ||
      header.plain_size > kMaxPlainBytes) {
    return std::nullopt;
  }
  bytes = bytes.substr(0, header.compressed_size);
  std::string text(header.plain_size, '\0');
  const size_t size = (header.flags & ImageHeader::kZstd) != 0
                          ? ZSTD_decompress(text.data(), text.size(),
                                            bytes.data(), bytes.size())
                          : LZ4_decompress_safe(bytes.data(), text.data(),
                                                static_cast<int>(bytes.size()),
                                                static_cast<int>(text.size()));
  if (size != text.size()) return std::nullopt;
  return text;
}

}  // namespace

std::string_view WholeFatbin(const void* start) {
  const std::string_view header(static_cast<const char*>(start),
                                kFatbinHeaderBytes);
  return {static_cast<const char*>(start),
          std::max(kFatbinHeaderBytes, code::ReadAt<uint16_t>(header, 6) +
                                           code::ReadAt<uint64_t>(header, 8))};
}

absl::StatusOr<FatbinPtx> PtxOfFatbin(std::string_view fatbin, int capability) {
  std::optional<ImageHeader> best;
  std::string_view best_bytes;
  std::string_view rest = fatbin.substr(code::ReadAt<uint16_t>(fatbin, 6));
  while (rest.size() >= sizeof(ImageHeader)) {
    const auto header = code::ReadAt<ImageHeader>(rest, 0);
    if (header.header_size < sizeof(ImageHeader) ||
        header.header_size > rest.size() ||
        header.padded_size > rest.size() - header.header_size) {
      return internal::InvalidArgument("an image of the fatbin is damaged");
    }
    if (header.kind == ImageHeader::kPtx && header.RunsOn(capability) &&
        (!best || std::pair(header.arch, header.flags) >
                      std::pair(best->arch, best->flags))) {
      best = header;
      best_bytes = rest.substr(header.header_size, header.padded_size);
    }
    rest.remove_prefix(header.header_size + header.padded_size);
  }
  if (!best) return FatbinPtx();
  std::optional<std::string> text = Decompress(*best, best_bytes);
  if (!text) {
    return internal::InvalidArgument(
        "the fatbin is damaged: its PTX cannot be decompressed");
  }
  text->resize(std::min(text->size(), text->find('\0')));
  return FatbinPtx{*std::move(text), static_cast<int>(best->arch)};
}

}  // namespace sluice::sim
