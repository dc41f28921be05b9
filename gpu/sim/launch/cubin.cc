#include "sluice/gpu/sim/launch/cubin.h"

#include <elf.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/strip.h"
#include "sluice/kernels/code/image_check.h"

namespace sluice::sim {
namespace {

using code::ReadAt;

// The section ".nv.info.<kernel>" is a list of records: a format, an attribute,
// and two bytes that in one format are the length of a value that follows.
constexpr char kFormatWithValue = 4;
constexpr char kMaxThreadsAttribute = 0x05;
constexpr char kParameterAttribute = 0x17;

ptx::Signature ReadRecords(std::string_view records) {
  ptx::Signature signature;
  while (records.size() >= 4) {
    const char attribute = records[1];
    const std::string_view value = records.substr(
        4, records[0] == kFormatWithValue ? ReadAt<uint16_t>(records, 2) : 0);
    records.remove_prefix(4 + value.size());
    if (value.size() != 12) continue;
    const auto word = [&](int i) { return ReadAt<uint32_t>(value, 4 * i); };
    if (attribute == kMaxThreadsAttribute) {
      signature.max_threads = word(0) * word(1) * word(2);
    } else if (attribute == kParameterAttribute) {
      const size_t ordinal = word(1) & 0xffff;
      signature.parameters.resize(
          std::max(signature.parameters.size(), ordinal + 1));
      signature.parameters[ordinal] = {.offset = word(1) >> 16,
                                       .size = word(2) >> 18};
    }
  }
  return signature;
}

}  // namespace

CubinKernels ReadCubin(const char* image) {
  const auto header = ReadAt<Elf64_Ehdr>({image, sizeof(Elf64_Ehdr)}, 0);
  const std::string_view table(image + header.e_shoff,
                               header.e_shnum * sizeof(Elf64_Shdr));
  const auto section = [&](size_t i) {
    return ReadAt<Elf64_Shdr>(table, i * sizeof(Elf64_Shdr));
  };
  const auto bytes_of = [&](const Elf64_Shdr& part) {
    return std::string_view(image + part.sh_offset, part.sh_size);
  };
  CubinKernels kernels;
  if (section(header.e_shstrndx).sh_type != SHT_STRTAB) return kernels;
  const std::string_view names = bytes_of(section(header.e_shstrndx));
  for (size_t i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr part = section(i);
    if (part.sh_type != SHT_LOPROC || part.sh_name >= names.size()) continue;
    std::string_view name = names.substr(part.sh_name);
    name = name.substr(0, name.find('\0'));
    if (absl::ConsumePrefix(&name, ".nv.info.")) {
      kernels[std::string(name)] = ReadRecords(bytes_of(part));
    }
  }
  return kernels;
}

}  // namespace sluice::sim
