#include "sluice/tools/cli/job.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/tools/cli/files.h"
#include "sluice/tools/cli/plugins.h"
#include "sluice/tools/npy/npy.h"

namespace sluice::tools {
namespace {

using internal::InContext;
using internal::InvalidArgument;

std::string ListParameters(const Program& program) {
  std::string list;
  for (const Program::Port& parameter : program.parameters()) {
    absl::StrAppend(&list, list.empty() ? "" : ", ", parameter.name);
  }
  return list.empty() ? "none" : list;
}

bool Fits(const Shape& given, const Shape& wanted) {
  if (given.element_type() != wanted.element_type() ||
      given.rank() != wanted.rank()) {
    return false;
  }
  for (int i = 0; i < given.rank(); ++i) {
    const int64_t spare = wanted.dimensions()[i] - given.dimensions()[i];
    if (wanted.is_dynamic_dimension(i) ? spare < 0 : spare != 0) return false;
  }
  return true;
}

absl::Status ReadInput(std::string_view flag, Job& job) {
  const size_t equals = flag.find('=');
  if (equals == flag.npos || equals == 0 || equals + 1 == flag.size()) {
    return InvalidArgument("--input takes NAME=FILE.npy, not '", flag, "'");
  }
  const std::string_view name = flag.substr(0, equals);
  const std::string path(flag.substr(equals + 1));

  const std::vector<Program::Port>& parameters = job.program.parameters();
  const auto port = std::ranges::find(parameters, name, &Program::Port::name);
  if (port == parameters.end()) {
    return InvalidArgument(job.flags.program, " has no parameter '", name,
                           "' (it has ", ListParameters(job.program), ")");
  }
  auto& input = job.inputs[port - parameters.begin()];
  if (input) return InvalidArgument("input '", name, "' is given twice");
  SLUICE_RETURN_IF_ERROR(InContext(CheckNpyType(port->shape.element_type()),
                                   job.flags.program, ": parameter '", name,
                                   "'"));

  SLUICE_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  absl::StatusOr<Literal> literal = ParseNpy(bytes);
  SLUICE_RETURN_IF_ERROR(InContext(literal.status(), path));
  if (!Fits(literal->shape(), port->shape)) {
    return InvalidArgument(path, " holds ", literal->shape(),
                           ", but parameter '", name, "' is ", port->shape);
  }
  input = *std::move(literal);
  return absl::OkStatus();
}

// Extends a row-major array with zeros to the bounds of a dynamic shape.
absl::StatusOr<Literal> PadTo(const Shape& bounds, const Literal& literal) {
  SLUICE_ASSIGN_OR_RETURN(
      Literal padded,
      Literal::Create({bounds.element_type(), bounds.dimensions()}));
  const auto sizes = literal.shape().dimensions();
  const Dimensions strides = padded.shape().HostByteStrides();
  const size_t row_bytes = sizes.back() * HostByteWidth(bounds.element_type());
  for (size_t row = 0; row * row_bytes < literal.bytes().size(); ++row) {
    size_t offset = 0;
    size_t rest = row;
    for (int i = bounds.rank() - 2; i >= 0; rest /= sizes[i--]) {
      offset += rest % sizes[i] * strides[i];
    }
    std::memcpy(&padded.mutable_bytes()[offset],
                &literal.bytes()[row * row_bytes], row_bytes);
  }
  return padded;
}

absl::StatusOr<Ref<Buffer>> Upload(const Client& client,
                                   const Program::Port& port, Literal literal) {
  HostBufferOptions options = {
      .memory_space = &client.devices()[0]->memory_space(port.memory_kind)};
  if (port.shape.is_dynamic()) {
    const auto sizes = literal.shape().dimensions();
    options.dynamic_sizes.emplace(sizes.begin(), sizes.end());
    SLUICE_ASSIGN_OR_RETURN(literal, PadTo(port.shape, literal));
  }
  options.byte_strides = literal.shape().HostByteStrides();
  return client.CopyFromHostBuffer(literal.bytes().data(), port.shape,
                                   std::move(options));
}

}  // namespace

absl::StatusOr<Job> Job::Read(const JobFlags& flags) {
  SLUICE_ASSIGN_OR_RETURN(const std::string contents, ReadFile(flags.program));
  const absl::StatusOr<Program> program = Program::Parse(contents);
  SLUICE_RETURN_IF_ERROR(InContext(program.status(), flags.program));
  Job job = {flags, *program};
  job.inputs.resize(program->parameters().size());
  for (const std::string& flag : flags.inputs) {
    SLUICE_RETURN_IF_ERROR(ReadInput(flag, job));
  }
  return job;
}

absl::StatusOr<Ref<Executable>> Job::Load(const Client& client,
                                          const LoadOptions& options) const {
  for (const std::string& path : flags.plugins) {
    SLUICE_RETURN_IF_ERROR(RegisterPlugin(path, client.registry()));
  }
  absl::StatusOr<Ref<Executable>> executable = client.Load(program, options);
  SLUICE_RETURN_IF_ERROR(InContext(executable.status(), flags.program));
  return executable;
}

absl::StatusOr<std::vector<Literal>> Job::Execute(
    const Client& client, const Executable& executable,
    const ExecuteOptions& options) const {
  std::vector<Ref<Buffer>> buffers;
  std::vector<Argument> arguments;
  for (const Program::Port& port : program.parameters()) {
    SLUICE_ASSIGN_OR_RETURN(Ref<Buffer> buffer,
                            Upload(client, port, *inputs[buffers.size()]));
    arguments.emplace_back(buffer, /*donate=*/port.donatable);
    buffers.push_back(std::move(buffer));
  }
  SLUICE_ASSIGN_OR_RETURN(const Execution run,
                          executable.Execute(arguments, options));
  SLUICE_RETURN_IF_ERROR(run.GetReadyFuture().Await());
  std::vector<Literal> results;
  for (const Ref<Buffer>& result : run.results()) {
    SLUICE_ASSIGN_OR_RETURN(results.emplace_back(),
                            result->ToLiteral().Await());
  }
  return results;
}

}  // namespace sluice::tools
