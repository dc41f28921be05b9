#include "sluice/kernels/code/cuda_rewrite.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sluice/kernels/code/tokens.h"
#include "sluice/runtime/base/errors.h"

namespace sluice::code {
namespace {

class Rewriter {
 public:
  explicit Rewriter(std::string_view text)
      : text_(text), tokens_(Tokenize(text)) {}

  absl::StatusOr<std::string> Run() {
    for (size_t i = 0; i < tokens_.size(); ++i) {
      const std::string_view token = tokens_[i];
      // The host's assembler would be given PTX.
      if (token == "asm" || token == "__asm" || token == "__asm__") {
        return Lacks(token);
      }
      if (token == "__global__") RewriteKernel(i);
      if (token == "__shared__") SLUICE_RETURN_IF_ERROR(RewriteShared(i));
      if (token == "int" && kernel_ != nullptr && DeclaresIntIndex(i)) {
        kernel_->has_int_index = true;
      }
      if (token == "{") OpenScope(i);
      if (token == "}" && scopes_.size() > 1) scopes_.pop_back();
      if (token == "{" || token == "}" || token == ";") statement_ = i + 1;
    }
    return absl::StrCat(EditedText(), KernelTable());
  }

 private:
  struct Scope {
    std::string prefix;  // Such as "a::b::".
    bool c_linkage = false;
  };

  struct Kernel {
    std::string path;  // Its qualified name.
    bool has_int_index = false;
  };

  std::string_view At(size_t i) const {
    return i < tokens_.size() ? tokens_[i] : "";
  }

  // The position of `token` in this statement, before `end`; or else `end`.
  size_t Find(std::string_view token, size_t end) const {
    size_t i = statement_;
    while (i < end && tokens_[i] != token) ++i;
    return i;
  }

  void OpenScope(size_t brace) {
    Scope scope = scopes_.back();
    if (At(brace - 2) == "extern") scope.c_linkage = At(brace - 1) == "\"C\"";
    for (size_t i = Find("namespace", brace) + 1; i < brace; ++i) {
      if (IsWord(tokens_[i])) absl::StrAppend(&scope.prefix, tokens_[i], "::");
    }
    scopes_.push_back(scope);
  }

  // The kernel is compiled only as the body of its loop.
  void RewriteKernel(size_t keyword) {
    kernel_ = nullptr;
    edits_[keyword] = Find("inline", keyword) < keyword
                          ? ""
                          : "inline __attribute__((always_inline))";
    size_t name = keyword;
    int depth = 0;
    while (++name < tokens_.size()) {
      const std::string_view token = tokens_[name];
      if (token == ";" || token == "{") return;
      depth += (token == "(") - (token == ")");
      if (depth == 0 && IsWord(token) && token != "__attribute__" &&
          At(name + 1) == "(") {
        break;
      }
    }
    size_t end = name;
    while (end < tokens_.size() && At(end) != "{" && At(end) != ";") ++end;
    if (scopes_.back().c_linkage || Find("\"C\"", keyword) < keyword) {
      c_names_[At(name)] = absl::StrCat(scopes_.back().prefix, At(name));
    }
    if (At(end) == "{" && c_names_.contains(At(name))) {
      kernel_ = &(kernels_[At(name)] = {c_names_[At(name)]});
    }
  }

  // Matches `int i = blockIdx.x * blockDim.x + threadIdx.x;`, in any order. The
  // answer changes only how quickly a kernel runs.
  bool DeclaresIntIndex(size_t type) const {
    constexpr size_t kLength = 11;
    if (At(type - 1) == "unsigned" || At(type - 1) == "long" ||
        At(type + 2) != "=" || At(type + 3 + kLength) != ";") {
      return false;
    }
    constexpr std::array<std::string_view, kLength> kTokens = {
        "blockIdx", ".", "x",         "*", "blockDim", ".",
        "x",        "+", "threadIdx", ".", "x"};
    return std::is_permutation(kTokens.begin(), kTokens.end(),
                               &tokens_[type + 3]);
  }

  absl::Status RewriteShared(size_t keyword) {
    size_t end = keyword;
    while (end < tokens_.size() && tokens_[end] != ";") ++end;
    const size_t is_static = Find("static", end);
    if (is_static < end) edits_[is_static] = "";
    const size_t is_extern = Find("extern", end);
    if (is_extern == end) {
      edits_[keyword] = "static thread_local";
      return absl::OkStatus();
    }
    // `extern __shared__ T name[]` becomes a reference to the block's memory.
    size_t name = keyword;
    while (name < end && (At(name + 1) != "[" || At(name + 2) != "]")) ++name;
    if (name == end || end == tokens_.size() || At(end - 1) != "]" ||
        Find("]", end) != name + 2) {
      return Lacks("extern __shared__",
                   "; write `extern __shared__ T name[];`");
    }
    has_dynamic_shared_ = true;
    edits_[is_extern] = "";
    edits_[keyword] = "static thread_local";
    edits_[name] = absl::StrCat("(&", tokens_[name], ")");
    edits_[end] = " = ::sluice_cuda::DynamicShared();";
    return absl::OkStatus();
  }

  std::string EditedText() const {
    std::string edited;
    size_t done = 0;
    for (const auto& [index, replacement] : edits_) {
      const size_t at = tokens_[index].data() - text_.data();
      absl::StrAppend(&edited, text_.substr(done, at - done), replacement);
      done = at + tokens_[index].size();
    }
    return absl::StrCat(edited, text_.substr(done));
  }

  std::string KernelTable() const {
    std::string table =
        "\nextern \"C\" __attribute__((visibility(\"default\"))) const "
        "::sluice_cuda::Kernel sluice_cuda_kernels[] = {\n";
    for (const auto& [name, kernel] : kernels_) {
      const auto& [path, has_int_index] = kernel;
      const std::string entry =
          absl::StrCat("decltype(::sluice_cuda::EntryOf(::", path, "))");
      absl::StrAppend(&table, "{\"", name, "\", ", entry, "::Run<::", path,
                      has_int_index ? ", true>, " : ", false>, ", entry,
                      "::kSignature, ", has_dynamic_shared_ ? "true" : "false",
                      "},\n");
    }
    return table + "{}};\n";
  }

  const std::string_view text_;
  const std::vector<std::string_view> tokens_;
  size_t statement_ = 0;  // Its first token.
  std::vector<Scope> scopes_ = {Scope()};
  std::map<size_t, std::string> edits_;  // By token.
  // The qualified names of the kernels declared with C linkage.
  std::map<std::string_view, std::string> c_names_;
  std::map<std::string_view, Kernel> kernels_;  // Those that are defined.
  Kernel* kernel_ = nullptr;                    // The latest.
  bool has_dynamic_shared_ = false;
};

}  // namespace

absl::StatusOr<std::string> RewriteForHost(std::string_view preprocessed) {
  return Rewriter(preprocessed).Run();
}

absl::Status Lacks(std::string_view name, std::string_view details) {
  return absl::UnimplementedError(
      absl::StrCat("the CUDA source uses '", name,
                   "', which is not available on the host", details));
}

}  // namespace sluice::code
