#include "sluice/compiler/fit/plan.h"

#include <cstddef>
#include <vector>

#include "sluice/compiler/memory/assign.h"
#include "sluice/compiler/memory/model.h"

namespace sluice::compiler {

void Plan::Measure() {
  device_bytes =
      held_bytes +
      MemoryModel(AssignBuffers(computation)).PeakBytes(MemoryKind::kDevice);
}

std::vector<Program::Port> PortsLike(const Tensors& values, size_t donatable) {
  std::vector<Program::Port> ports;
  for (const Tensor& x : values) {
    ports.push_back(
        {"", x.shape(), MemoryKind::kDevice, ports.size() < donatable});
  }
  return ports;
}

}  // namespace sluice::compiler
