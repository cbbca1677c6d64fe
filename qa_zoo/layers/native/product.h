// Matrix products whose right side is laid out once and used many times. Every size is a multiple
// of the product's `kMultiple`, and sums are in float32.

#include <cstdint>

#include "Eigen/Core"

template <typename T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Eigen's own product would lay out the right side again for each token.
class PlainProduct {
 public:
  using Number = float;
  static constexpr int kMultiple = 16;

  // Panels of 16 columns, one below the other, and a spare row for `Multiply` to read ahead.
  void SetRight(const Matrix<Number>& right) {
    const int depth = right.rows(), panels = right.cols() / 16;
    right_.resize(panels * depth + 1, 16);
    right_.bottomRows(1).setZero();
    for (int panel = 0; panel < panels; ++panel) {
      right_.middleRows(panel * depth, depth) = right.middleCols<16>(16 * panel);
    }
  }

  // `result = left * right`, or `+=`, from the row `first` of `left` on.
  void Multiply(const Matrix<Number>& left, int first, Matrix<float>& result, bool add) const {
    if (!add) result.setZero();
    const int depth = left.cols();
    for (int column = 0; column < result.cols(); column += 16) {
      const float* panel = &right_(column / 16 * depth, 0);
      for (int row = 0; row < result.rows(); row += kHeight) {
        const float* top = &left(first + row, 0);
        Row sums[kHeight];
        for (int i = 0; i < kHeight; ++i) sums[i] = Row::Map(&result(row + i, column));
        Row values = Row::Map(panel);
        for (int k = 0; k < depth; ++k) {
          for (int i = 0; i < kHeight; ++i) sums[i] += top[i * depth + k] * values;
          values = Row::Map(panel + 16 * (k + 1));  // ahead, or GCC loads it again for each row
        }
        for (int i = 0; i < kHeight; ++i) Row::Map(&result(row + i, column)) = sums[i];
      }
    }
  }

 private:
  using Row = Eigen::Array<float, 16, 1>;
  // Rows summed together: eight registers' worth, which keeps the multipliers busy.
#ifdef __AVX512F__
  static constexpr int kHeight = 8;
#else
  static constexpr int kHeight = 4;
#endif

  Matrix<Number> right_;
};

// Panels of `kWidth` columns, in which each word holds the values of two rows.
template <int kWidth>
Matrix<uint32_t> InPairs(const Matrix<Eigen::bfloat16>& right) {
  const int pairs = right.rows() / 2, panels = right.cols() / kWidth;
  Matrix<uint32_t> words(panels * pairs, kWidth);
  for (int pair = 0; pair < pairs; ++pair) {
    for (int panel = 0; panel < panels; ++panel) {
      const Eigen::bfloat16 *even = &right(2 * pair, kWidth * panel), *odd = even + right.cols();
      uint32_t* to = &words(panel * pairs + pair, 0);
#pragma omp simd
      for (int i = 0; i < kWidth; ++i) to[i] = even[i].value | uint32_t{odd[i].value} << 16;
    }
  }
  return words;
}

#ifdef __AVX512BF16__
#include <immintrin.h>

// The same in bfloat16 with AVX-512, where one instruction multiplies and adds 16 pairs.
class PairProduct {
 public:
  using Number = Eigen::bfloat16;
  static constexpr int kMultiple = 16;

  void SetRight(const Matrix<Number>& right) { right_ = InPairs<16>(right); }

  void Multiply(const Matrix<Number>& left, int first, Matrix<float>& result, bool add) const {
    if (!add) result.setZero();
    for (int column = 0; column < result.cols(); column += 32) {
      const auto add_to = column + 16 < result.cols() ? AddTo<2> : AddTo<1>;
      const uint32_t* panel = &right_(column / 16 * left.cols() / 2, 0);
      for (int row = 0; row < result.rows(); row += 8) {
        add_to(&result(row, column), result.cols(), &left(first + row, 0), panel, left.cols());
      }
    }
  }

 private:
  // Eight rows of the result, `kPanels` wide.
  template <int kPanels>
  static void AddTo(float* top, int width, const Number* left, const uint32_t* right, int depth) {
    __m512 sums[8 * kPanels];
    const auto place = [&](int i) { return top + i / kPanels * width + i % kPanels * 16; };
#pragma GCC unroll 16
    for (int i = 0; i < 8 * kPanels; ++i) sums[i] = _mm512_loadu_ps(place(i));
    for (int k = 0; k < depth; k += 2) {
#pragma GCC unroll 16
      for (int i = 0; i < 8 * kPanels; ++i) {
        const __m512i pair = _mm512_broadcastd_epi32(_mm_loadu_si32(left + i / kPanels * depth + k));
        const __m512i values = _mm512_loadu_si512(right + (i % kPanels * depth + k) * 8);
        sums[i] = _mm512_dpbf16_ps(sums[i], (__m512bh)values, (__m512bh)pair);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < 8 * kPanels; ++i) _mm512_storeu_ps(place(i), sums[i]);
  }

  Matrix<uint32_t> right_;
};
#else
using PairProduct = PlainProduct;
#endif

#if defined(__AMX_BF16__) && defined(__linux__)
#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

inline bool HasTiles() {
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  static const bool allowed = syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return allowed;
}

// The same in bfloat16 with Intel's AMX. A tile is 16 rows of 64 bytes. Tiles 0 to 3 add up a
// 32 x 32 square of the result, from two tiles of each side.
class TileProduct {
 public:
  using Number = Eigen::bfloat16;
  static constexpr int kMultiple = 32;

  void SetRight(const Matrix<Number>& right) { right_ = InPairs<32>(right); }

  void Multiply(const Matrix<Number>& left, int first, Matrix<float>& result, bool add) const {
    alignas(64) static const struct {
      uint8_t palette = 1, unused[15] = {};
      uint16_t bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    } kTiles;
    _tile_loadconfig(&kTiles);
    asm volatile("" ::: "memory");  // GCC does not know that tile instructions touch memory
    const int depth = left.cols(), width = result.cols();
    for (int column = 0; column < width; column += 32) {
      for (int row = 0; row < result.rows(); row += 32) {
        const uint32_t* panel = &right_(column / 32 * depth / 2, 0);
        Square(&left(first + row, 0), panel, depth, &result(row, column), width, add);
      }
    }
    asm volatile("" ::: "memory");
    _tile_release();
  }

 private:
  static void Square(const Number* left, const uint32_t* right, int depth, float* top, int width,
                     bool add) {
    float* bottom = top + 16 * width;
    if (add) {
      _tile_loadd(0, top, width * 4);
      _tile_loadd(1, top + 16, width * 4);
      _tile_loadd(2, bottom, width * 4);
      _tile_loadd(3, bottom + 16, width * 4);
    } else {
      _tile_zero(0);
      _tile_zero(1);
      _tile_zero(2);
      _tile_zero(3);
    }
    for (int k = 0; k < depth; k += 32) {
      _tile_loadd(4, left + k, depth * 2);
      _tile_loadd(5, left + 16 * depth + k, depth * 2);
      _tile_loadd(6, right + 16 * k, 128);
      _tile_loadd(7, right + 16 * k + 16, 128);
      _tile_dpbf16ps(0, 4, 6);
      _tile_dpbf16ps(1, 4, 7);
      _tile_dpbf16ps(2, 5, 6);
      _tile_dpbf16ps(3, 5, 7);
    }
    _tile_stored(0, top, width * 4);
    _tile_stored(1, top + 16, width * 4);
    _tile_stored(2, bottom, width * 4);
    _tile_stored(3, bottom + 16, width * 4);
  }

  Matrix<uint32_t> right_;
};
#else
inline bool HasTiles() { return false; }
using TileProduct = PairProduct;
#endif
