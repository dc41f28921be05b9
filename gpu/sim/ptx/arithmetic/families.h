// The decoders. Each serves the families that arithmetic.cc lists for it.

#ifndef SLUICE_GPU_SIM_PTX_ARITHMETIC_FAMILIES_H_
#define SLUICE_GPU_SIM_PTX_ARITHMETIC_FAMILIES_H_

#include "sluice/gpu/sim/ptx/arithmetic/draft.h"

namespace sluice::sim::ptx::arithmetic {

// integer.cc
void DecodeIntegerSum(Draft& draft);
void DecodeIntegerProduct(Draft& draft);
void DecodeProduct24(Draft& draft);
void DecodeIntegerQuotient(Draft& draft);
void DecodeIntegerSign(Draft& draft);
void DecodeIntegerExtreme(Draft& draft);
void DecodeDistance(Draft& draft);
void DecodeDotProduct(Draft& draft);

// carry.cc
void DecodeCarry(Draft& draft);

// video.cc
void DecodeVideo(Draft& draft);

// bit_fields.cc
void DecodeBitCount(Draft& draft);
void DecodeFindBit(Draft& draft);
void DecodeFindNthBit(Draft& draft);
void DecodeReverse(Draft& draft);
void DecodeExtract(Draft& draft);
void DecodeInsert(Draft& draft);
void DecodeExtend(Draft& draft);
void DecodeBitMask(Draft& draft);

// logic.cc
void DecodeLogic(Draft& draft);
void DecodeLogicTable(Draft& draft);
void DecodeShift(Draft& draft);
void DecodeFunnelShift(Draft& draft);

// move.cc
void DecodeMove(Draft& draft);
void DecodePermute(Draft& draft);
void DecodeSelect(Draft& draft);
void DecodeSelectBySign(Draft& draft);

// floating.cc
void DecodeFloatArithmetic(Draft& draft);
void DecodeRoundedFunction(Draft& draft);
void DecodeFloatSign(Draft& draft);
void DecodeFloatExtreme(Draft& draft);
void DecodeCopySign(Draft& draft);

// approximate.cc
void DecodeApproximation(Draft& draft);

// compare.cc
void DecodeComparison(Draft& draft);
void DecodeClassTest(Draft& draft);

// convert.cc and convert_narrow.cc
void DecodeConversion(Draft& draft);
void DecodeNarrowConversion(Draft& draft, Type to, Type from);
void DecodePackingConversion(Draft& draft);

// tile_product.cc
void DecodeTileProduct(Draft& draft);

// matrix.cc
void DecodeMatrixProduct(Draft& draft);
void DecodeMatrixTranspose(Draft& draft);

}  // namespace sluice::sim::ptx::arithmetic

#endif  // SLUICE_GPU_SIM_PTX_ARITHMETIC_FAMILIES_H_
