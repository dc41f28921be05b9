// Lowers a convolution to products of its windows with its kernel.

#ifndef SLUICE_COMPILER_IMPORT_CONVOLUTION_H_
#define SLUICE_COMPILER_IMPORT_CONVOLUTION_H_

#include "sluice/compiler/import/site.h"

namespace sluice::compiler {

Tensors Convolution(const Site& site);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_IMPORT_CONVOLUTION_H_
