// The time loops of an LSTM and a GRU, forward and back.
//
// Rows of a batch don't depend on each other, so a block of them goes through all its tokens in one
// direction while its state stays in the cache. Units are taken 16 at a time, as `Lanes`.
//
// A direction's kernel is (H + 1, 4H), and its last row is the bias. An LSTM's four parts are its
// gates i, f, g and o. A GRU's are z, r and the two halves of its candidate n: the input's, which
// has a bias alone, and the recurrent one, which the reset gate scales.

#include <algorithm>
#include <cstring>

#include "product.h"

constexpr int kLanes = 16;
constexpr int kRows = 32;        // of a block
constexpr int kStepsPerSum = 8;  // tokens in one product for the kernel's gradient

template <typename T>
using LanesOf = Eigen::Array<T, kLanes, 1>;
using Lanes = LanesOf<float>;

// What the way back needs of 16 units of one token.
template <typename T>
struct Saved {
  T parts[4][kLanes];
  float before[kLanes];  // the state
};

template <typename T>
EIGEN_ALWAYS_INLINE Lanes Load(const T* from, int count = kLanes) {
  T last[kLanes] = {};
  if (count < kLanes) from = static_cast<T*>(std::memcpy(last, from, count * sizeof(T)));
  return LanesOf<T>::Map(from).template cast<float>();
}

template <typename T>
EIGEN_ALWAYS_INLINE void Store(const Lanes& values, T* to, int count = kLanes) {
  T last[kLanes];
  LanesOf<T>::Map(count < kLanes ? last : to) = values.cast<T>();
  if (count < kLanes) std::memcpy(to, last, count * sizeof(T));
}

EIGEN_ALWAYS_INLINE Lanes Sigmoid(const Lanes& x) { return 0.5f + 0.5f * (0.5f * x).tanh(); }

// Moves the state on by a token and returns the output. It leaves `p` as `StepBack` needs it.
EIGEN_ALWAYS_INLINE Lanes Step(bool lstm, Lanes (&p)[4], Lanes& state) {
  p[0] = Sigmoid(p[0]), p[1] = Sigmoid(p[1]);
  if (lstm) {
    auto& [i, f, g, o] = p;
    g = g.tanh(), o = Sigmoid(o);
    state = f * state + i * g;
    return o * state.tanh();
  }
  auto& [z, r, n, recurrent_n] = p;
  n = (n + r * recurrent_n).tanh();
  return state = n + z * (state - n);
}

// Moves `d_state` back by a token, and gives the gradients `d` of the four parts.
EIGEN_ALWAYS_INLINE void StepBack(bool lstm, const Lanes (&p)[4], const Lanes& before,
                                  const Lanes& dh, Lanes& d_state, Lanes (&d)[4]) {
  if (lstm) {
    const auto& [i, f, g, o] = p;
    const Lanes squashed = (f * before + i * g).tanh();
    d_state += dh * o * (1 - squashed.square());
    d[0] = d_state * g * i * (1 - i);
    d[1] = d_state * before * f * (1 - f);
    d[2] = d_state * i * (1 - g.square());
    d[3] = dh * squashed * o * (1 - o);
    d_state *= f;
  } else {
    const auto& [z, r, n, recurrent_n] = p;
    d_state += dh;
    d[0] = d_state * (before - n) * z * (1 - z);
    d[2] = d_state * (1 - z) * (1 - n.square());
    d[3] = d[2] * r;
    d[1] = d[3] * recurrent_n * (1 - r);
    d_state *= z;
  }
}

inline int Groups(int units) { return (units + kLanes - 1) / kLanes; }

// One direction of one block. Tensors of tokens are (B, T, 2 directions, width).
template <typename T, typename Product>
class Block {
  using Number = typename Product::Number;

 public:
  // `gates` is 4 for an LSTM and 3 for a GRU. Blocks count through the directions first.
  Block(int index, int batch, int length, int units, int gates, const bool* mask, const T* kernels,
        Saved<T>* saved)
      : length_(length), units_(units), gates_(gates), groups_(Groups(units)),
        depth_(Padded(units + 1)), width_(4 * kLanes * groups_), direction_(index % 2),
        first_(index / 2 * kRows), rows_(std::min(kRows, batch - first_)),
        height_(Padded(rows_)), mask_(mask),
        saved_(saved + int64_t{index} * length * kRows * groups_),
        kernel_(Matrix<Number>::Zero(depth_, width_)) {
    const T* kernel = kernels + direction_ * (units + 1) * 4 * units;
    ForKernel([&](int at, int row, int column, int count) {
      Store(Load(kernel + at, count), &kernel_(row, column));
    });
  }

  void Forward(const T* projected, T* outputs) {
    Product product;
    product.SetRight(kernel_);
    Matrix<Number> h = Matrix<Number>::Zero(height_, depth_);
    Matrix<float> recurrent(height_, width_), states = Matrix<float>::Zero(height_, depth_);
    for (int step = 0; step < length_; ++step) {
      h.col(units_).setOnes();  // for the bias
      product.Multiply(h, 0, recurrent, false);
      for (int row = 0; row < rows_; ++row) {
        T* output = outputs + At(row, step) * units_;
        const T* x = projected + At(row, step) * gates_ * units_;
        if (!IsReal(row, step)) {
          h.row(row).setZero(), states.row(row).setZero(), std::fill_n(output, units_, T(0));
          continue;
        }
        Prefetch(projected, row, step + 1, gates_ * units_);
        Prefetch(outputs, row, step + 1, units_);
        for (int unit = 0; unit < units_; unit += kLanes) {
          const int count = units_ - unit;
          Saved<T>& saved = SavedAt(row, step, unit);
          Lanes state = Load(&states(row, unit)), parts[4];
          Store(state, saved.before);
          for (int k = 0; k < 4; ++k) {
            parts[k] = Load(&recurrent(row, Column(unit, k)));
            if (k < gates_) parts[k] += Load(x + k * units_ + unit, count);
          }
          const Lanes new_h = Step(gates_ == 4, parts, state);
          for (int k = 0; k < 4; ++k) Store(parts[k], saved.parts[k]);
          Store(state, &states(row, unit));
          Store(new_h, &h(row, unit));
          Store(new_h, output + unit, count);
        }
      }
    }
  }

  void Backward(const T* outputs, const T* d_outputs, T* d_projected, float* d_kernel) {
    Product through_kernel, for_kernel;
    through_kernel.SetRight(kernel_.transpose());
    // For a few steps, what the kernel read, by column, and the gradient of what it gave.
    Matrix<Number> read = Matrix<Number>::Zero(depth_, kStepsPerSum * height_);
    Matrix<Number> given = Matrix<Number>::Zero(read.cols(), width_);
    Matrix<float> dh = Matrix<float>::Zero(height_, depth_), d_states = dh;
    Matrix<float> sum = Matrix<float>::Zero(depth_, width_);
    read.row(units_).setOnes();
    for (int step = length_ - 1; step >= 0; --step) {
      const int slot = step % kStepsPerSum * height_;
      for (int row = 0; row < rows_; ++row) {
        const T* d_output = d_outputs + At(row, step) * units_;
        T* dx = d_projected + At(row, step) * gates_ * units_;
        if (!IsReal(row, step)) {
          given.row(slot + row).setZero(), d_states.row(row).setZero();
          std::fill_n(dx, gates_ * units_, T(0));
          continue;
        }
        Prefetch(d_outputs, row, step - 1, units_);
        Prefetch(outputs, row, step - 2, units_);
        Prefetch(d_projected, row, step - 1, gates_ * units_);
        const T* h = outputs + At(row, std::max(step - 1, 0)) * units_;
        for (int unit = 0; unit < units_; ++unit) {
          read(unit, slot + row) = step ? Number(h[unit]) : Number(0);
        }
        for (int unit = 0; unit < units_; unit += kLanes) {
          const int count = units_ - unit;
          const Saved<T>& saved = SavedAt(row, step, unit);
          Lanes d_state = Load(&d_states(row, unit)), parts[4], d[4];
          for (int k = 0; k < 4; ++k) parts[k] = Load(saved.parts[k]);
          StepBack(gates_ == 4, parts, Load(saved.before),
                   Load(&dh(row, unit)) + Load(d_output + unit, count), d_state, d);
          Store(d_state, &d_states(row, unit));
          for (int k = 0; k < 4; ++k) {
            Store(d[k], &given(slot + row, Column(unit, k)));
            if (k < gates_) Store(d[k], dx + k * units_ + unit, count);
          }
        }
      }
      through_kernel.Multiply(given, slot, dh, false);
      dh.col(units_).setZero();  // the bias's constant is no unit
      if (slot == 0) {
        for_kernel.SetRight(given);
        for_kernel.Multiply(read, 0, sum, true);
      }
    }
    ForKernel([&](int at, int row, int column, int count) {
      Store(Load(&sum(row, column)), d_kernel + at, count);
    });
  }

 private:
  static int Padded(int size) {
    return (size + Product::kMultiple - 1) / Product::kMultiple * Product::kMultiple;
  }

  // Here the four parts of 16 units lie side by side.
  static int Column(int unit, int part) { return 4 * unit + part * kLanes; }

  // Pairs the places of a (H + 1, 4H) kernel with ours.
  template <typename Visit>
  void ForKernel(Visit visit) const {
    for (int row = 0; row <= units_; ++row) {
      for (int k = 0; k < 4; ++k) {
        for (int unit = 0; unit < units_; unit += kLanes) {
          visit((4 * row + k) * units_ + unit, row, Column(unit, k), units_ - unit);
        }
      }
    }
  }

  int64_t Token(int row, int step) const {
    return int64_t{first_ + row} * length_ + (direction_ ? length_ - 1 - step : step);
  }
  int64_t At(int row, int step) const { return 2 * Token(row, step) + direction_; }
  bool IsReal(int row, int step) const { return mask_[Token(row, step)]; }

  Saved<T>& SavedAt(int row, int step, int unit) const {
    return saved_[(int64_t{step} * kRows + row) * groups_ + unit / kLanes];
  }

  // A block's rows lie too far apart for the CPU to foresee them.
  EIGEN_ALWAYS_INLINE void Prefetch(const T* tensor, int row, int step, int width) const {
    if (step < 0 || step >= length_) return;
    const T* first = tensor + At(row, step) * width;
    for (int i = 0; i < width; i += 64 / sizeof(T)) __builtin_prefetch(first + i, 0, 2);
  }

  const int length_, units_, gates_, groups_;
  const int depth_, width_;  // of `kernel_`: H + 1 and 4H, padded
  const int direction_, first_, rows_;
  const int height_;  // `rows_`, padded
  const bool* const mask_;
  Saved<T>* const saved_;
  Matrix<Number> kernel_;
};
