// Matrix products whose right side is laid out once and used many times.

#include <cstdint>
#include <cstring>
#include <vector>

#include "Eigen/Core"
#include "tensorflow/core/platform/bfloat16.h"

using tensorflow::bfloat16;
using Array = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Conversions as bit operations, which the compiler turns into vector instructions.
inline float Load(const float* from) { return *from; }
inline float Load(const bfloat16* from) {
  return Eigen::numext::bit_cast<float>(uint32_t{from->value} << 16);
}
inline uint32_t Rounded(float x) {  // to the nearest bfloat16, and ties to even
  const auto bits = Eigen::numext::bit_cast<uint32_t>(x);
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
inline void Store(float x, float* to) { *to = x; }
inline void Store(float x, bfloat16* to) { to->value = Rounded(x); }

// `left * right` in float32. The result may have spare rows and columns at its end.
template <typename T>
class Product {
 public:
  void SetRight(const Array& right) { right_ = right; }

  const Array& operator()(const Array& left) {
    result_.resize(left.rows(), right_.cols());
    result_.matrix().noalias() = left.matrix() * right_.matrix();
    return result_;
  }

 private:
  Array right_, result_;
};

#if defined(__AMX_BF16__) && defined(__linux__)
#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

// The same in bfloat16 with Intel's AMX. A tile is 16 rows of 64 bytes. Tiles 0 to 3 add up a
// 32 x 32 square of the result, from two tiles of each side.
template <>
class Product<bfloat16> {
 public:
  Product() {
    static const bool allowed = syscall(SYS_arch_prctl, 0x1023, 18) == 0;  // ask Linux for tiles
    has_tiles_ = allowed;
  }

  // Panels of 32 columns, in which each word holds the values of two rows.
  void SetRight(const Array& right) {
    if (!has_tiles_) return plain_.SetRight(right);
    const int rows = right.rows(), columns = right.cols();
    depth_ = Padded(rows), columns_ = Padded(columns);
    right_.assign(depth_ / 2 * columns_, 0);
    for (int row = 0; row < rows; ++row) {
      for (int first = 0; first < columns; first += 32) {
        uint32_t* to = &right_[first * depth_ / 2 + row / 2 * 32];
        const float* from = &right(row, first);
        const int count = std::min(32, columns - first), shift = row % 2 * 16;
        for (int i = 0; i < count; ++i) to[i] |= Rounded(from[i]) << shift;
      }
    }
  }

  const Array& operator()(const Array& left) {
    if (!has_tiles_) return plain_(left);
    const int rows = Padded(left.rows()), width = left.cols();
    left_.assign(rows * depth_, 0);
    for (int row = 0; row < left.rows(); ++row) {
      uint16_t* to = &left_[row * depth_];
      const float* from = &left(row, 0);
      for (int i = 0; i < width; ++i) to[i] = Rounded(from[i]);
    }
    result_.resize(rows, columns_);

    alignas(64) static const uint8_t kShapes[64] = {
        1,  0,  0,  0,  0,  0,  0,  0,  0,  0, 0,  0, 0,  0, 0,  0,   // palette
        64, 0,  64, 0,  64, 0,  64, 0,  64, 0, 64, 0, 64, 0, 64, 0,   // bytes in a row
        0,  0,  0,  0,  0,  0,  0,  0,  0,  0, 0,  0, 0,  0, 0,  0,   //
        16, 16, 16, 16, 16, 16, 16, 16, 0,  0, 0,  0, 0,  0, 0,  0};  // rows
    _tile_loadconfig(kShapes);
    asm volatile("" ::: "memory");  // GCC does not know that tile instructions touch memory
    for (int column = 0; column < columns_; column += 32) {
      for (int row = 0; row < rows; row += 32) Square(row, column);
    }
    asm volatile("" ::: "memory");
    _tile_release();
    return result_;
  }

 private:
  static int Padded(int size) { return (size + 31) / 32 * 32; }

  void Square(int row, int column) {
    _tile_zero(0); _tile_zero(1); _tile_zero(2); _tile_zero(3);
    for (int k = 0; k < depth_; k += 32) {
      const uint32_t* right = &right_[column * depth_ / 2 + k * 16];
      _tile_loadd(4, &left_[row * depth_ + k], depth_ * 2);
      _tile_loadd(6, right, 128);
      _tile_dpbf16ps(0, 4, 6);
      _tile_loadd(7, right + 16, 128);
      _tile_dpbf16ps(1, 4, 7);
      _tile_loadd(5, &left_[(row + 16) * depth_ + k], depth_ * 2);
      _tile_dpbf16ps(2, 5, 6);
      _tile_dpbf16ps(3, 5, 7);
    }
    _tile_stored(0, &result_(row, column), columns_ * 4);
    _tile_stored(1, &result_(row, column + 16), columns_ * 4);
    _tile_stored(2, &result_(row + 16, column), columns_ * 4);
    _tile_stored(3, &result_(row + 16, column + 16), columns_ * 4);
  }

  bool has_tiles_;
  Product<float> plain_;
  int depth_ = 0, columns_ = 0;
  std::vector<uint16_t, Eigen::aligned_allocator<uint16_t>> left_;
  std::vector<uint32_t, Eigen::aligned_allocator<uint32_t>> right_;
  Array result_;
};
#endif
