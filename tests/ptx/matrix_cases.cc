// Matrix products, and the loads, stores and transposes that feed them.
//
// The factors are small integers, so that no order of summing rounds anything.

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "sluice/runtime/numerics/narrow_float.h"
#include "sluice/tests/ptx/cases.h"

namespace sluice::test::ptx {
namespace {

// The row and column of a lane's element i. The lane is number t of group g.
using Cell = std::pair<int, int>;
using Layout = Cell (*)(int g, int t, int i);

// One for each of the manual's figures.
Cell WordsOfA(int g, int t, int i) { return {g + i % 2 * 8, t + i / 2 * 4}; }
Cell WordsOfB(int g, int t, int i) { return {t + i * 4, g}; }
Cell HalvesOfA(int g, int t, int i) {
  return {i % 4 < 2 ? g : g + 8, t * 2 + i % 2 + (i < 4 ? 0 : 8)};
}
Cell HalvesOfB(int g, int t, int i) {
  return {t * 2 + i % 2 + (i < 2 ? 0 : 8), g};
}
Cell BytesOfA(int g, int t, int i) {
  return {i % 8 < 4 ? g : g + 8, t * 4 + i % 4 + (i < 8 ? 0 : 16)};
}
Cell BytesOfB(int g, int t, int i) {
  return {t * 4 + i % 4 + (i < 4 ? 0 : 16), g};
}
Cell Sums(int g, int t, int i) { return {i < 2 ? g : g + 8, t * 2 + i % 2}; }

// For .f16, m8n8k4 is four products. Groups g and g + 4 share one.
Cell QuarterByRows(int g, int t, int i) { return {t + g / 4 * 4, i}; }
Cell QuarterAByColumns(int g, int t, int i) { return {i + g / 4 * 4, t}; }
Cell QuarterBByRows(int g, int t, int i) { return {t, i + g / 4 * 4}; }
Cell QuarterBByColumns(int g, int t, int i) { return {i, t + g / 4 * 4}; }
Cell QuarterFloatSums(int g, int t, int i) {
  return {(t & 1) + (i & 2) + g / 4 * 4, (i & 4) + (t & 2) + (i & 1)};
}

int ElementBits(std::string_view type) {
  if (type == "f64") return 64;
  if (type.ends_with("32")) return 32;
  return type.ends_with("16") ? 16 : 8;
}

uint64_t ElementOf(std::string_view type, int value) {
  const auto single = static_cast<float>(value);
  if (type == "e4m3") return internal::numerics::Float8E4M3Fn::Narrow(single);
  if (type == "e5m2") return internal::numerics::Float8E5M2::Narrow(single);
  if (type == "s32") return static_cast<uint32_t>(value);
  if (type.ends_with("8")) return static_cast<uint8_t>(value);
  return BitsOf(type == "f16"    ? Format::kF16
                : type == "bf16" ? Format::kBf16
                : type == "f64"  ? Format::kF64
                                 : Format::kF32,
                value);
}

// An entry of one of many matrices that have no pattern.
int Entry(std::string_view type, int matrix, Cell cell) {
  uint32_t hash = (matrix * 1024 + cell.first * 32 + cell.second) * 2654435761U;
  hash = (hash ^ hash >> 15) * 2246822519U >> 24;
  if (type == "u8") return static_cast<int>(hash);
  return type == "s8" ? static_cast<int>(hash) - 128
                      : static_cast<int>(hash % 15) - 7;
}

struct Matrix {
  std::string_view type;
  Layout layout = Sums;
};

// Declares an operand's registers, and loads them unless `first` is negative.
std::string Registers(char name, int count, int bits, int first,
                      std::string& text) {
  std::vector<std::string> names;
  for (int i = 0; i < count; ++i) {
    names.push_back(absl::Substitute("%m$0$1", name, i));
    absl::SubstituteAndAppend(&text, ".reg .b$0 $1;\n", bits, names[i]);
    if (first < 0) continue;
    absl::SubstituteAndAppend(&text, "ld.global.b$0 $1, [in+$2];\n", bits,
                              names[i], 8 * (first + i));
  }
  return absl::StrCat("{", absl::StrJoin(names, ", "), "}");
}

void AddProduct(Sheet& sheet, int m, int k, Matrix a, Matrix b, Matrix c,
                Matrix d, std::string_view modifiers = "row.col") {
  const bool quarters = m == 8 && a.type == "f16";
  const int lanes = quarters ? 8 : 32;
  const int word = a.type == "f64" ? 64 : 32;
  const auto words = [&](int elements, Matrix matrix) {
    return elements / lanes * ElementBits(matrix.type) / word;
  };
  const int na = words(m * k, a);
  const int nb = words(k * 8, b);
  const int nd = words(m * 8, d);
  std::string text;
  const std::vector<std::string> operands = {
      Registers('d', nd, word, -1, text), Registers('a', na, word, 0, text),
      Registers('b', nb, word, na, text),
      Registers('c', words(m * 8, c), word, na + nb, text)};
  absl::SubstituteAndAppend(
      &text, "mma.sync.aligned.m$0n8k$1.$2.$3.$4.$5.$6 $7;\n", m, k, modifiers,
      d.type, a.type, b.type, c.type, absl::StrJoin(operands, ", "));
  for (int i = 0; i < nd * word / 64; ++i) {
    absl::SubstituteAndAppend(&text,
                              word == 64 ? "mov.b64 $064, %md$1;\n"
                                         : "mov.b64 $064, {%md$2, %md$3};\n",
                              "xyzw"[i], i, 2 * i, 2 * i + 1);
  }

  sheet.AddTogether(text, [&](uint32_t thread) {
    const int g = static_cast<int>(thread % 32 / 4);
    const int t = static_cast<int>(thread % 4);
    const int id =
        3 * static_cast<int>(thread / 32 * 4 + (quarters ? g % 4 : 0));
    const auto pack = [&](auto& out, int width, int elements, Matrix matrix,
                          auto entry) {
      const int bits = ElementBits(matrix.type);
      for (int i = 0; i < elements / lanes; i += width / bits) {
        uint64_t packed = 0;
        for (int j = 0; j < width / bits; ++j) {
          packed |= ElementOf(matrix.type, entry(matrix.layout(g, t, i + j)))
                    << (j * bits);
        }
        out.emplace_back(packed);
      }
    };
    const auto of_a = [&](Cell cell) { return Entry(a.type, id, cell); };
    const auto of_b = [&](Cell cell) { return Entry(b.type, id + 1, cell); };
    const auto of_c = [&](Cell cell) { return Entry(c.type, id + 2, cell); };
    Sample sample;
    pack(sample.sources, word, m * k, a, of_a);
    pack(sample.sources, word, k * 8, b, of_b);
    pack(sample.sources, word, m * 8, c, of_c);
    pack(sample.results, 64, m * 8, d, [&](Cell cell) {
      int sum = of_c(cell);
      for (int i = 0; i < k; ++i) {
        sum += of_a({cell.first, i}) * of_b({i, cell.second});
      }
      return sum;
    });
    return sample;
  });
}

void AddProduct(Sheet& sheet, int m, int k, std::string_view a,
                std::string_view b, std::string_view sum) {
  const int bits = ElementBits(a);
  AddProduct(sheet, m, k,
             {a, bits == 8    ? BytesOfA
                 : bits == 16 ? HalvesOfA
                              : WordsOfA},
             {b, bits == 8    ? BytesOfB
                 : bits == 16 ? HalvesOfB
                              : WordsOfB},
             {sum}, {sum});
}

// Two elements of the 8 × 8 matrix with that number, in a row or in a column.
uint64_t TilePair(uint32_t matrix, uint32_t line, uint32_t pair, bool column) {
  const auto element = [&](uint32_t i) {
    return 0x8000 | matrix << 8 | (column ? i << 4 | line : line << 4 | i);
  };
  return element(2 * pair) | element(2 * pair + 1) << 16;
}

// Thread n has row n % 8 of matrix n / 8 in its shared memory, and names it.
void AddTileMove(Sheet& sheet, bool loads, uint32_t count, bool transposed) {
  const std::string_view names = loads ? "x, y, z, w" : "a, b, c, d";
  sheet.AddTogether(
      absl::Substitute(
          loads ? "st.shared.v4.b32 [s], {a, b, c, d}; bar.sync 0;\n"
                  "ldmatrix.sync.aligned.m8n8.x$0$1.shared.b16 {$2}, [s];"
                : "st.shared.v4.b32 [s], {0, 0, 0, 0}; bar.sync 0;\n"
                  "stmatrix.sync.aligned.m8n8.x$0$1.shared.b16 [s], {$2};\n"
                  "bar.sync 0; ld.shared.v4.b32 {x, y, z, w}, [s];",
          count, transposed ? ".trans" : "", names.substr(0, 3 * count - 2)),
      [&](uint32_t thread) {
        std::vector<uint64_t> row;
        std::vector<uint64_t> fragment;
        for (uint32_t i = 0; i < 4; ++i) {
          const bool has_row = loads || thread % 32 < 8 * count;
          row.push_back(has_row ? TilePair(thread / 8, thread % 8, i, false)
                                : 0);
          if (i >= count) continue;
          fragment.push_back(TilePair(thread / 32 * 4 + i, thread % 32 / 4,
                                      thread % 4, transposed));
        }
        const std::vector<uint64_t>& results = loads ? fragment : row;
        return Sample{loads ? row : fragment, {results.begin(), results.end()}};
      });
}

Sheet MatricesOfSm75() {
  Sheet sheet = {.name = "matrices"};
  AddProduct(sheet, 16, 8, "f16", "f16", "f16");
  AddProduct(sheet, 16, 8, "f16", "f16", "f32");
  AddProduct(sheet, 8, 16, "s8", "u8", "s32");
  const Matrix halves = {"f16", QuarterByRows};
  const Matrix floats = {"f32", QuarterFloatSums};
  AddProduct(sheet, 8, 4, halves, {"f16", QuarterBByColumns}, halves, halves);
  AddProduct(sheet, 8, 4, {"f16", QuarterAByColumns}, {"f16", QuarterBByRows},
             floats, floats, "col.row");
  AddProduct(sheet, 8, 4, halves, {"f16", QuarterBByRows}, halves, floats,
             "row.row");
  sheet.AddTogether(
      "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {x, y}, {a}, {a}, {b, "
      "b};\n"
      "mma.sync.aligned.m8n8k16.row.col.satfinite.s32.s8.s8.s32\n"
      "{z, w}, {a}, {a}, {b, b};",
      [](uint32_t) {
        return Sample{{0x01010101, 0x7fffffff},
                      {0x8000000f, 0x8000000f, 0x7fffffff, 0x7fffffff}};
      });
  sheet.AddTogether(
      "movmatrix.sync.aligned.m8n8.trans.b16 x, a;", [](uint32_t n) {
        return Sample{{TilePair(n / 32, n % 32 / 4, n % 4, false)},
                      {TilePair(n / 32, n % 32 / 4, n % 4, true)}};
      });
  return sheet;
}

Sheet MatricesOfSm80() {
  Sheet sheet = {.name = "matrices_sm80", .target = 80};
  AddProduct(sheet, 16, 16, "f16", "f16", "f16");
  AddProduct(sheet, 16, 16, "f16", "f16", "f32");
  AddProduct(sheet, 16, 8, "bf16", "bf16", "f32");
  AddProduct(sheet, 16, 16, "bf16", "bf16", "f32");
  AddProduct(sheet, 16, 4, "tf32", "tf32", "f32");
  AddProduct(sheet, 16, 8, "tf32", "tf32", "f32");
  AddProduct(sheet, 8, 4, "f64", "f64", "f64");
  AddProduct(sheet, 16, 16, "u8", "s8", "s32");
  AddProduct(sheet, 16, 32, "s8", "s8", "s32");
  // The four tiny products move the sum up, by at most one place each.
  sheet.AddTogether(
      "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64.rp\n"
      "{x64, y64}, {a64}, {a64}, {b64, b64};",
      [](uint32_t) {
        const Expected sum(Format::kF64, 1 + 0x3p-52, 0x2p-52);
        return Sample{{BitsOf(Format::kF64, 0x1p-50), BitsOf(Format::kF64, 1)},
                      {sum, sum}};
      });
  return sheet;
}

}  // namespace

std::vector<Sheet> MatrixCases() {
  Sheet bytes = {.name = "matrices_sm89", .target = 89};
  AddProduct(bytes, 16, 32, "e4m3", "e5m2", "f32");
  AddProduct(bytes, 16, 16, "e5m2", "e4m3", "f16");
  Sheet doubles = {.name = "matrices_sm90", .target = 90};
  for (const int k : {4, 8, 16})
    AddProduct(doubles, 16, k, "f64", "f64", "f64");
  Sheet loads = {.name = "matrix_loads"};
  Sheet stores = {.name = "matrix_stores", .target = 90};
  for (const uint32_t count : {1, 2, 4}) {
    for (const bool transposed : {false, true}) {
      AddTileMove(loads, true, count, transposed);
      AddTileMove(stores, false, count, transposed);
    }
  }
  return {MatricesOfSm75(), MatricesOfSm80(), bytes, doubles, loads, stores};
}

}  // namespace sluice::test::ptx
