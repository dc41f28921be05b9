#include "sluice/kernels/code/host_compiler.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "sluice/kernels/code/sha256.h"
#include "sluice/kernels/simple_kernel.h"
#include "sluice/runtime/base/errors.h"

namespace sluice::code {
namespace {

constexpr size_t kMaxLogBytes = 16 << 10;

// Products are never fused with sums, so results do not depend on the vectors.
std::vector<std::string> CommonOptions() {
  std::vector<std::string> options = {"-std=c++20",
                                      "-O3",
                                      "-fPIC",
                                      "-pipe",
                                      "-fno-math-errno",
                                      "-fno-trapping-math",
                                      "-ffp-contract=off",
                                      "-fno-semantic-interposition"};
  const internal::VectorLevel level = internal::BestVectorLevel();
  if (level >= internal::VectorLevel::kAvx2) {
    options.insert(options.end(), {"-mavx2", "-mfma"});
  }
  if (level >= internal::VectorLevel::kAvx512) {
    options.insert(options.end(),
                   {"-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq"});
  }
  return options;
}

std::vector<char*> PointersTo(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

struct Outcome {
  int wait_status = 0;
  std::string log;
};

absl::StatusOr<Outcome> Spawn(std::vector<std::string> command,
                              const ScratchFolder& folder) {
  // Messages in English, so that the name of what is missing can be found.
  std::vector<std::string> variables = {"LC_ALL=C"};
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("LC_ALL=")) {
      variables.emplace_back(*entry);
    }
  }
  const std::string log = folder.PathOf("log");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null",
                                   O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, command[0].c_str(), &actions, nullptr,
                  PointersTo(command).data(), PointersTo(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot run " + command[0]);

  // Where SIGCHLD is ignored this waits, but learns nothing. A missing output
  // then shows a failure.
  Outcome outcome;
  while (waitpid(child, &outcome.wait_status, 0) < 0 && errno == EINTR) {
  }
  SLUICE_ASSIGN_OR_RETURN(outcome.log, ReadFile(log));
  absl::StrReplaceAll({{folder.PathOf(""), ""}}, &outcome.log);
  if (outcome.log.size() > kMaxLogBytes) {
    outcome.log.replace(kMaxLogBytes, std::string::npos, "\n...");
  }
  return outcome;
}

// A wrapper's own file says nothing of the compiler behind it, so it is asked.
absl::StatusOr<std::string> Identify(const std::string& path) {
  struct stat facts{};
  stat(path.c_str(), &facts);
  utsname system{};
  uname(&system);
  const std::string file =
      absl::StrCat(path, " ", facts.st_size, " ", facts.st_mtim.tv_sec, " ",
                   system.machine, " ", absl::StrJoin(CommonOptions(), " "));

  static absl::NoDestructor<std::mutex> mutex;
  static absl::NoDestructor<std::map<std::string, std::string>> versions;
  const std::lock_guard lock(*mutex);
  if (!versions->contains(file)) {
    SLUICE_ASSIGN_OR_RETURN(const ScratchFolder folder,
                            ScratchFolder::Create());
    SLUICE_ASSIGN_OR_RETURN(const Outcome outcome,
                            Spawn({path, "--version"}, folder));
    versions->emplace(file, outcome.log);
  }
  return absl::StrCat(file, "\n", versions->at(file));
}

// The files that the line markers name, such as `# 1 "a.h" 1`.
std::vector<std::string> FilesMarkedIn(std::string_view preprocessed,
                                       const ScratchFolder& except_in) {
  const std::string scratch = except_in.PathOf("");
  std::set<std::string> paths;
  for (const std::string_view line : absl::StrSplit(preprocessed, '\n')) {
    if (!line.starts_with("# ")) continue;
    const size_t begin = line.find('"') + 1;
    std::string path;
    if (absl::CUnescape(line.substr(begin, line.rfind('"') - begin), &path) &&
        !path.starts_with(scratch)) {
      paths.insert(std::move(path));
    }
  }
  return {paths.begin(), paths.end()};
}

}  // namespace

std::string FindProgram(const std::string& name) {
  const auto runs = [](const std::string& path) {
    return access(path.c_str(), X_OK) == 0;
  };
  if (name.find('/') != std::string::npos) return runs(name) ? name : "";
  std::string folders = Environment("PATH");
  if (folders.empty()) folders = "/usr/bin:/bin";
  for (const std::string_view folder :
       absl::StrSplit(folders, ':', absl::SkipEmpty())) {
    std::string path = absl::StrCat(folder, "/", name);
    if (runs(path)) return path;
  }
  return "";
}

absl::StatusOr<HostCompiler> HostCompiler::Find() {
  std::vector<std::string> names = {Environment("SLUICE_CXX")};
  if (names[0].empty()) names = {"c++", "g++", "clang++"};
  for (const std::string& name : names) {
    HostCompiler compiler;
    compiler.path_ = FindProgram(name);
    if (compiler.path_.empty()) continue;
    SLUICE_ASSIGN_OR_RETURN(compiler.identity_, Identify(compiler.path_));
    return compiler;
  }
  return absl::UnavailableError(absl::StrCat(
      "running source code on the host needs a C++ compiler, and there is no ",
      absl::StrJoin(names, " or "), "; SLUICE_CXX names one"));
}

absl::StatusOr<std::string> HostCompiler::Run(
    const ScratchFolder& folder, std::vector<std::string> arguments) const {
  const std::string output = folder.PathOf("output");
  unlink(output.c_str());
  std::vector<std::string> command = CommonOptions();
  command.insert(command.begin(), {path_, "-o", output});
  for (std::string& argument : arguments)
    command.push_back(std::move(argument));
  SLUICE_ASSIGN_OR_RETURN(const Outcome outcome,
                          Spawn(std::move(command), folder));
  if (WIFSIGNALED(outcome.wait_status)) {
    return absl::InternalError(absl::StrCat(path_, " was ended by signal ",
                                            WTERMSIG(outcome.wait_status), "\n",
                                            outcome.log));
  }
  absl::StatusOr<std::string> made = ReadFile(output);
  if (outcome.wait_status == 0 && made.ok()) return made;
  return internal::InvalidArgument(path_, " cannot compile it:\n", outcome.log);
}

absl::StatusOr<Preprocessed> HostCompiler::Preprocess(
    std::string_view name, std::string_view text, std::string_view prelude,
    std::vector<std::string> options,
    std::span<const StandardHeader> headers) const {
  SLUICE_ASSIGN_OR_RETURN(ScratchFolder folder, ScratchFolder::Create());
  const std::string first = folder.PathOf("sluice_prelude.h");
  const std::string source = folder.PathOf(name);
  SLUICE_RETURN_IF_ERROR(WriteNewFile(first, prelude));
  SLUICE_RETURN_IF_ERROR(WriteNewFile(source, text));
  for (const StandardHeader& header : headers) {
    SLUICE_RETURN_IF_ERROR(
        WriteNewFile(folder.PathOf(header.name), header.text));
  }
  if (!headers.empty()) options.push_back("-I" + folder.PathOf(""));
  options.insert(options.end(), {"-E", "-include", first, "-x", "c++", source});
  SLUICE_ASSIGN_OR_RETURN(std::string expanded,
                          Run(folder, std::move(options)));
  // The folder's name differs each time.
  IncludedFiles included = {
      Sha256(absl::StrReplaceAll(expanded, {{folder.PathOf(""), ""}})),
      FilesMarkedIn(expanded, folder)};
  return Preprocessed{std::move(folder), std::move(expanded),
                      std::move(included)};
}

absl::StatusOr<std::string> HostCompiler::BuildLibrary(
    const ScratchFolder& folder, std::string_view name, std::string_view text,
    std::vector<std::string> options) const {
  const std::string source = folder.PathOf(name);
  SLUICE_RETURN_IF_ERROR(WriteNewFile(source, text));
  options.insert(options.end(), {"-shared", source});
  return Run(folder, std::move(options));
}

}  // namespace sluice::code
