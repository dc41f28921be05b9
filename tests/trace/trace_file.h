// Reads a trace for a test, sharing no code with the writer or the report.

#ifndef SLUICE_TESTS_TRACE_TRACE_FILE_H_
#define SLUICE_TESTS_TRACE_TRACE_FILE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::test {

// Whether PERFETTO_TRACE_PROCESSOR names Perfetto's trace processor, or
// trace_processor_shell is on the PATH.
bool HasPerfetto();

struct TraceFile {
  struct Slice {
    std::string category;
    std::string name;
    std::string process;
    std::string track;
    double begin = 0;
    double end = 0;
    int64_t bytes = 0;
  };

  // Fails the test unless the file follows the trace event format. Perfetto's
  // trace processor must also read the same slices, arrows and samples without
  // complaint, if there is one.
  static TraceFile Load(const std::string& path);

  std::vector<Slice> OfCategory(std::string_view category) const;

  // Each arrow, as the categories of the slices that it joins: "start done".
  std::vector<std::string> ArrowCategories() const;

  std::vector<Slice> slices;
  std::vector<std::vector<Slice>> arrows;
  std::map<std::string, std::vector<int64_t>> counters;  // By name.
  size_t samples = 0;
  std::vector<std::string> notes;

  bool real_timing = false;
  int64_t dropped = -1;
  int64_t unfinished = -1;
};

// A file in the temporary folder, which is removed with this.
class ScratchFile {
 public:
  ScratchFile();
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  const std::string& path() const { return path_; }
  std::string Read() const;

 private:
  std::string path_;
};

}  // namespace sluice::test

#endif  // SLUICE_TESTS_TRACE_TRACE_FILE_H_
