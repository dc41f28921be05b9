#include "sluice/gpu/sim/launch/image.h"

#include <cuda.h>
#include <elf.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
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

KernelFacts ReadRecords(std::string_view records) {
  KernelFacts facts;
  while (records.size() >= 4) {
    const char attribute = records[1];
    const std::string_view value = records.substr(
        4, records[0] == kFormatWithValue ? ReadAt<uint16_t>(records, 2) : 0);
    records.remove_prefix(4 + value.size());
    if (value.size() != 12) continue;
    const auto word = [&](int i) { return ReadAt<uint32_t>(value, 4 * i); };
    if (attribute == kMaxThreadsAttribute) {
      facts.max_threads = word(0) * word(1) * word(2);
    } else if (attribute == kParameterAttribute) {
      const size_t ordinal = word(1) & 0xffff;
      facts.parameters.resize(std::max(facts.parameters.size(), ordinal + 1));
      facts.parameters[ordinal] = {.offset = word(1) >> 16,
                                   .size = word(2) >> 18};
    }
  }
  return facts;
}

KernelList ReadCubin(const char* image) {
  const auto header = ReadAt<Elf64_Ehdr>({image, sizeof(Elf64_Ehdr)}, 0);
  const std::string_view table(image + header.e_shoff,
                               header.e_shnum * sizeof(Elf64_Shdr));
  const auto section = [&](size_t i) {
    return ReadAt<Elf64_Shdr>(table, i * sizeof(Elf64_Shdr));
  };
  const auto bytes_of = [&](const Elf64_Shdr& part) {
    return std::string_view(image + part.sh_offset, part.sh_size);
  };
  KernelList kernels;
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

std::string WithoutComments(std::string_view ptx) {
  std::string text;
  while (!ptx.empty()) {
    const bool line = ptx.starts_with("//");
    if (line || ptx.starts_with("/*")) {
      const size_t end = ptx.find(line ? "\n" : "*/", 2);
      ptx = end == std::string_view::npos ? "" : ptx.substr(end + !line + 1);
      text.push_back(' ');
    } else {
      text.push_back(ptx[0]);
      ptx.remove_prefix(1);
    }
  }
  return text;
}

std::vector<std::string_view> WordsOf(std::string_view text) {
  return absl::StrSplit(text, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
}

// Such as ".param .u64 .ptr .align 1 x" or ".param .align 8 .b8 x[16]".
void AddParameter(std::string_view declaration, KernelFacts& facts) {
  size_t width = 0;
  for (const std::string_view word : WordsOf(declaration)) {
    uint32_t bits = 0;
    if (word[0] == '.' && word.size() > 2 &&
        absl::SimpleAtoi(word.substr(2), &bits)) {
      width = bits / 8;
    }
  }
  if (width == 0) return;
  uint32_t count = 0;
  const std::string_view rest = declaration.substr(declaration.find('[') + 1);
  if (!absl::SimpleAtoi(rest.substr(0, rest.find(']')), &count)) count = 1;
  const KernelFacts::Parameter last = facts.parameters.empty()
                                          ? KernelFacts::Parameter()
                                          : facts.parameters.back();
  facts.parameters.push_back(
      {(last.offset + last.size + width - 1) / width * width, width * count});
}

KernelList ReadPtx(std::string_view ptx) {
  const std::string text = WithoutComments(ptx);
  std::vector<std::string_view> entries = absl::StrSplit(text, ".entry");
  entries.erase(entries.begin());
  KernelList kernels;
  for (const std::string_view entry : entries) {
    const std::vector<std::string_view> parts =
        absl::StrSplit(entry.substr(0, entry.find('{')), absl::ByAnyChar("()"));
    const std::vector<std::string_view> name = WordsOf(parts[0]);
    if (name.empty()) continue;
    KernelFacts& facts = kernels[std::string(name[0])] = {};
    if (parts.size() < 2) continue;
    for (const std::string_view declaration : absl::StrSplit(parts[1], ',')) {
      AddParameter(declaration, facts);
    }
  }
  return kernels;
}

}  // namespace

CUresult ReadImage(const char* image, std::optional<KernelList>& kernels) {
  const auto starts_with = [image](std::string_view magic) {
    return std::strncmp(image, magic.data(), magic.size()) == 0;
  };
  if (starts_with(code::kFatbinMagic)) return CUDA_SUCCESS;
  if (starts_with(code::kElfMagic)) {
    kernels = ReadCubin(image);
    return CUDA_SUCCESS;
  }
  const std::string_view ptx = image;
  if (ptx.find(".version") == std::string_view::npos) {
    return CUDA_ERROR_INVALID_IMAGE;
  }
  if (ptx.find(".target") == std::string_view::npos) {
    return CUDA_ERROR_INVALID_PTX;
  }
  kernels = ReadPtx(ptx);
  return CUDA_SUCCESS;
}

}  // namespace sluice::sim
