// A product that names its algorithm: the type to which each factor is rounded,
// the type of the sums, and how many products of parts make up the whole.

#ifndef SLUICE_COMPILER_IMPORT_DOT_ALGORITHM_H_
#define SLUICE_COMPILER_IMPORT_DOT_ALGORITHM_H_

#include "sluice/compiler/import/site.h"
#include "sluice/compiler/ir/products.h"

namespace sluice::compiler {

bool NamesAlgorithm(const Site& site);

// Refuses an algorithm that it cannot follow.
Tensor DotByAlgorithm(const Site& site, DotOptions options);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_IMPORT_DOT_ALGORITHM_H_
