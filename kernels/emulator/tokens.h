#ifndef SLUICE_KERNELS_EMULATOR_TOKENS_H_
#define SLUICE_KERNELS_EMULATOR_TOKENS_H_

#include <string_view>
#include <vector>

namespace sluice::code {

// Cuts preprocessed C++ into words, numbers, literals and single marks. Line
// markers and pragmas are left out. The tokens point into `text`.
std::vector<std::string_view> Tokenize(std::string_view text);

bool IsWord(std::string_view token);

}  // namespace sluice::code

#endif  // SLUICE_KERNELS_EMULATOR_TOKENS_H_
