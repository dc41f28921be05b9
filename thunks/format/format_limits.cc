#include "sluice/thunks/format/format_limits.h"

#include <algorithm>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/coded_stream.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/thunks/program.pb.h"

namespace sluice::internal {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

// Values of all kinds, where a typical thunk has 25.
constexpr int64_t kMaxFields = 32 * kMaxThunks;

struct Count {
  absl::Status Check() const {
    if (thunks > kMaxThunks) return TooManyThunks();
    if (fields <= kMaxFields) return absl::OkStatus();
    return InvalidArgument("a program cannot have more than ", kMaxFields,
                           " fields");
  }
  bool exceeded() const { return thunks > kMaxThunks || fields > kMaxFields; }

  int64_t thunks = 0;
  int64_t fields = 0;
  bool all_utf8 = true;
};

absl::Status CheckBytes(std::string_view contents) {
  if (contents.size() <= INT_MAX) return absl::OkStatus();
  return InvalidArgument("a program cannot be larger than 2 GiB");
}

// As the parser sees it.
bool IsUtf8(std::string_view text) {
  ResultProto probe;
  probe.set_name(text);
  return probe.ParseFromString(probe.SerializeAsString());
}

void CountMessage(std::string_view bytes, const Descriptor& type, int depth,
                  Count& count) {
  enum WireType : uint8_t {
    kVarint = 0,
    kFixed64 = 1,
    kDelimited = 2,
    kFixed32 = 5
  };
  if (&type == ThunkProto::descriptor()) ++count.thunks;
  google::protobuf::io::CodedInputStream input(
      reinterpret_cast<const uint8_t*>(bytes.data()),
      static_cast<int>(bytes.size()));
  // Damage ends the count, as it will end the parse.
  uint64_t tag = 0;
  while (depth <= kMaxMessageDepth && !count.exceeded() &&
         input.ReadVarint64(&tag)) {
    ++count.fields;
    const uint64_t wire_type = tag & 7;
    uint64_t length = wire_type == kFixed64 ? 8 : wire_type == kFixed32 ? 4 : 0;
    uint64_t number = 0;
    if (wire_type == kVarint && !input.ReadVarint64(&number)) return;
    if (wire_type == kDelimited && !input.ReadVarint64(&length)) return;
    const std::string_view value =
        bytes.substr(input.CurrentPosition(), length);
    input.Skip(static_cast<int>(value.size()));
    if (wire_type != kDelimited) continue;
    const FieldDescriptor* field =
        type.FindFieldByNumber(static_cast<int>(tag >> 3 & 0x1fffffff));
    if (field == nullptr) continue;
    if (field->message_type() != nullptr) {
      CountMessage(value, *field->message_type(), depth + 1, count);
    } else if (field->is_packable()) {
      count.fields += std::ssize(value);
    } else if (field->type() == FieldDescriptor::TYPE_STRING &&
               std::ranges::any_of(value, [](char byte) {
                 return !absl::ascii_isascii(byte);
               })) {
      count.all_utf8 &= IsUtf8(value);
    }
  }
}

// The end of the string or the comment that starts at `begin`.
size_t EndOfSkipped(std::string_view text, size_t begin) {
  size_t end = begin + 1;
  while (end < text.size() && text[end] != '\n' &&
         (text[begin] == '#' || text[end] != text[begin])) {
    end += text[begin] != '#' && text[end] == '\\' ? 2 : 1;
  }
  return end + 1;
}

}  // namespace

absl::Status TooManyThunks() {
  return InvalidArgument("a program cannot have more than ", kMaxThunks,
                         " thunks");
}

absl::Status NestedTooDeeply() {
  return InvalidArgument("it is nested too deeply; the limit is ", kMaxNesting,
                         " levels");
}

absl::Status CheckBinarySize(std::string_view contents) {
  SLUICE_RETURN_IF_ERROR(CheckBytes(contents));

  Count count;
  CountMessage(contents, *ProgramProto::descriptor(), 0, count);
  return count.Check();
}

absl::Status CheckSaved(std::string_view binary) {
  Count count;
  CountMessage(binary, *ProgramProto::descriptor(), 0, count);
  return count.all_utf8 ? count.Check()
                        : InvalidArgument("it has a name that is not UTF-8");
}

absl::Status CheckTextSize(std::string_view contents) {
  SLUICE_RETURN_IF_ERROR(CheckBytes(contents));
  Count count;
  for (size_t i = 0; i < contents.size() && !count.exceeded();) {
    const char first = contents[i];
    if (first == '"' || first == '\'' || first == '#') {
      i = EndOfSkipped(contents, i);
    } else if (absl::ascii_isalpha(first)) {
      const size_t begin = i;
      while (i < contents.size() &&
             (absl::ascii_isalnum(contents[i]) || contents[i] == '_'))
        ++i;
      const std::string_view word = contents.substr(begin, i - begin);
      count.thunks +=
          word == "thunks" || word == "body" || word == "condition" ? 1 : 0;
    } else {
      count.fields +=
          first == '{' || first == '<' || first == ':' || first == ',' ? 1 : 0;
      ++i;
    }
  }
  return count.Check();
}

}  // namespace sluice::internal
