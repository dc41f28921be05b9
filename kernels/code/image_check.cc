#include "sluice/kernels/code/image_check.h"

#include <elf.h>

#include <cstdint>
#include <string_view>

#include "sluice/runtime/base/errors.h"

namespace sluice::code {
namespace {

using internal::InvalidArgument;

absl::Status Expect(std::string_view bytes, uint64_t offset, uint64_t size,
                    std::string_view part) {
  if (offset <= bytes.size() && size <= bytes.size() - offset) {
    return absl::OkStatus();
  }
  return InvalidArgument("it is cut short or damaged: ", part,
                         " does not fit in its ", bytes.size(), " bytes");
}

// A fatbin, and each image in it, starts with its header's size and its own.
absl::Status CheckFatbin(std::string_view bytes) {
  constexpr size_t kLeastHeader = 16;
  SLUICE_RETURN_IF_ERROR(Expect(bytes, 0, kLeastHeader, "the header"));
  const auto header = ReadAt<uint16_t>(bytes, 6);
  const auto size = ReadAt<uint64_t>(bytes, 8);
  SLUICE_RETURN_IF_ERROR(Expect(bytes, header, size, "the list of images"));
  if (header < kLeastHeader || size == 0) {
    return InvalidArgument("the fatbin holds no image");
  }
  bytes = bytes.substr(0, header + size);
  for (uint64_t at = header; at < bytes.size();) {
    SLUICE_RETURN_IF_ERROR(Expect(bytes, at, kLeastHeader, "an image"));
    const auto image_header = ReadAt<uint32_t>(bytes, at + 4);
    const auto image_size = ReadAt<uint64_t>(bytes, at + 8);
    if (image_header < kLeastHeader) {
      return InvalidArgument("an image of the fatbin is damaged");
    }
    at += image_header;
    SLUICE_RETURN_IF_ERROR(Expect(bytes, at, image_size, "an image"));
    at += image_size;
  }
  return absl::OkStatus();
}

absl::Status CheckSections(std::string_view bytes, const Elf64_Ehdr& header) {
  SLUICE_RETURN_IF_ERROR(Expect(bytes, header.e_shoff,
                                header.e_shnum * sizeof(Elf64_Shdr),
                                "the table of sections"));
  for (size_t i = 0; i < header.e_shnum; ++i) {
    const auto section =
        ReadAt<Elf64_Shdr>(bytes, header.e_shoff + i * sizeof(Elf64_Shdr));
    // Some of NVIDIA's own types stand for memory, and have no bytes here.
    if (section.sh_type == SHT_NOBITS || section.sh_type > SHT_LOPROC) continue;
    SLUICE_RETURN_IF_ERROR(
        Expect(bytes, section.sh_offset, section.sh_size, "a section"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckElf(std::string_view bytes) {
  if (!bytes.starts_with(kElfMagic)) {
    return InvalidArgument("it is not an ELF file");
  }
  SLUICE_RETURN_IF_ERROR(Expect(bytes, 0, sizeof(Elf64_Ehdr), "the header"));
  const auto header = ReadAt<Elf64_Ehdr>(bytes, 0);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 ||
      (header.e_shnum > 0 && header.e_shentsize != sizeof(Elf64_Shdr)) ||
      (header.e_phnum > 0 && header.e_phentsize != sizeof(Elf64_Phdr))) {
    return InvalidArgument("its header is not that of a 64-bit ELF file");
  }
  SLUICE_RETURN_IF_ERROR(Expect(bytes, header.e_phoff,
                                header.e_phnum * sizeof(Elf64_Phdr),
                                "the table of segments"));
  for (size_t i = 0; i < header.e_phnum; ++i) {
    const auto segment =
        ReadAt<Elf64_Phdr>(bytes, header.e_phoff + i * sizeof(Elf64_Phdr));
    if (segment.p_filesz == 0) continue;
    SLUICE_RETURN_IF_ERROR(
        Expect(bytes, segment.p_offset, segment.p_filesz, "a segment"));
  }
  return CheckSections(bytes, header);
}

absl::Status CheckGpuImage(std::string_view bytes) {
  if (bytes.starts_with(kFatbinMagic)) return CheckFatbin(bytes);
  if (!bytes.starts_with(kElfMagic)) {
    return InvalidArgument("it is neither a cubin nor a fatbin");
  }
  SLUICE_RETURN_IF_ERROR(CheckElf(bytes));
  const auto header = ReadAt<Elf64_Ehdr>(bytes, 0);
  if (header.e_machine != EM_CUDA) {
    return InvalidArgument("it is an ELF file, but not one for a GPU");
  }
  if (header.e_shstrndx >= header.e_shnum) {
    return InvalidArgument("it is damaged: its sections have no names");
  }
  return absl::OkStatus();
}

}  // namespace sluice::code
