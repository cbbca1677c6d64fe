// The time loops of recurrence_tf.py as two TensorFlow operators, for training on a CPU.
//
// Rows of a batch don't depend on each other, so a block of them goes through all its tokens in one
// direction while its state stays in the cache. H is the number of units, and G that of the gates.

#include "product.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/util/work_sharder.h"

namespace {

using tensorflow::OpKernelContext;
using tensorflow::Tensor;
using Plane = Eigen::Map<Array>;  // (kRows, H)

constexpr int kRows = 32;        // of a block
constexpr int kPlanes = 5;       // saved for each token: four of the cell's, then its state
constexpr int kStepsPerSum = 8;  // tokens in one product for the kernel's gradient

// Eigen's tanh takes half the time of its logistic.
template <typename X>
auto Sigmoid(const X& x) { return 0.5f + 0.5f * (0.5f * x).tanh(); }

// One direction of one block.
struct Block {
  Block(const Tensor& mask_tensor, const Tensor& kernel, float* all_saved, int index)
      : mask(mask_tensor.flat<bool>().data()),
        length(mask_tensor.dim_size(1)),
        units(kernel.dim_size(1)),
        gates(kernel.dim_size(2)),
        direction(index % 2),
        first(index / 2 * kRows),
        rows(std::min<int64_t>(kRows, mask_tensor.dim_size(0) - first)),
        saved(all_saved + int64_t{index} * length * kPlanes * kRows * units) {
    for (int row = 0; row < rows; ++row) {
      for (int t = steps; t < length; ++t) steps = Real(row, t) ? t + 1 : steps;
    }
  }

  bool IsLstm() const { return gates == 4 * units; }
  int Position(int step) const { return direction ? steps - 1 - step : step; }
  bool Real(int row, int t) const { return row < rows && mask[(first + row) * length + t]; }

  // A token's place in a (B, T, 2, width) tensor.
  int64_t At(int row, int t, int width) const {
    return ((int64_t{first + row} * length + t) * 2 + direction) * width;
  }

  Plane Saved(int step, int plane) const {
    return Plane(saved + (int64_t{step} * kPlanes + plane) * kRows * units, kRows, units);
  }

  template <typename X>
  void ZeroPadding(X& values, int t) const {
    for (int row = 0; row < kRows; ++row) {
      if (!Real(row, t)) values.row(row).setZero();
    }
  }

  // Tokens after the block's longest row are never visited.
  template <typename T>
  void ZeroTail(T* tensor, int width) const {
    for (int row = 0; row < rows; ++row) {
      for (int t = steps; t < length; ++t) std::fill_n(tensor + At(row, t, width), width, T(0));
    }
  }

  template <typename T>
  Array Matrix(const Tensor& both, int height) const {
    Array values(height, gates);
    const T* from = both.flat<T>().data() + direction * values.size();
    for (int i = 0; i < values.size(); ++i) values(i) = Load(from + i);
    return values;
  }

  const bool* mask;
  const int length, units, gates, direction, first, rows;
  float* const saved;
  int steps = 0;
};

template <typename T>
void Forward(const Block& b, const T* projected, const Array& kernel, const Array& bias, T* out) {
  const int H = b.units;
  Product<T> product;
  product.SetRight(kernel);
  Array h = Array::Zero(kRows, H), zeros = h;
  for (int step = 0; step < b.steps; ++step) {
    const int t = b.Position(step);
    const Array& recurrent = product(h);
    for (int row = 0; row < kRows; ++row) {
      const T* x = projected + b.At(std::min(row, b.rows - 1), t, b.gates);
      for (int gate = 0; gate < b.gates / H; ++gate) {
        const float *r = &recurrent(row, gate * H), *input_bias = &bias(0, gate * H);
        const float* recurrent_bias = &bias(1, gate * H);
        float *to = &b.Saved(step, gate)(row, 0), *apart = &b.Saved(step, 3)(row, 0);
        const T* from = x + gate * H;
        if (b.IsLstm() || gate < 2) {
#pragma omp simd
          for (int i = 0; i < H; ++i) to[i] = Load(from + i) + input_bias[i] + r[i] + recurrent_bias[i];
        } else {  // the GRU's reset gate comes between the two halves of its candidate
#pragma omp simd
          for (int i = 0; i < H; ++i) {
            to[i] = Load(from + i) + input_bias[i], apart[i] = r[i] + recurrent_bias[i];
          }
        }
      }
    }
    const Plane before = step ? b.Saved(step - 1, 4) : Plane(zeros.data(), kRows, H);
    Plane state = b.Saved(step, 4);
    if (b.IsLstm()) {
      Plane i = b.Saved(step, 0), f = b.Saved(step, 1), g = b.Saved(step, 2), o = b.Saved(step, 3);
      i = Sigmoid(i), f = Sigmoid(f), g = g.tanh(), o = Sigmoid(o);
      state = f * before + i * g;
      b.ZeroPadding(state, t);
      h = o * state.tanh();
    } else {
      Plane z = b.Saved(step, 0), r = b.Saved(step, 1), n = b.Saved(step, 2), hn = b.Saved(step, 3);
      z = Sigmoid(z), r = Sigmoid(r);
      n = (n + r * hn).tanh();
      state = n + z * (before - n);
      b.ZeroPadding(state, t);
      h = state;
    }
    for (int row = 0; row < b.rows; ++row) {
      T* to = out + b.At(row, t, H);
      const float* from = &h(row, 0);
#pragma omp simd
      for (int i = 0; i < H; ++i) Store(from[i], to + i);
    }
  }
  b.ZeroTail(out, H);
}

// `d_weights` gets H rows for the recurrent kernel, then one for each of the two biases.
template <typename T>
void Backward(const Block& b, const T* outputs, const T* d_outputs, const Array& kernel,
              T* d_projected, Eigen::Map<Array> d_weights) {
  const int H = b.units, G = b.gates;
  Product<T> through_kernel, for_kernel;
  through_kernel.SetRight(kernel.transpose());
  Array zeros = Array::Zero(kRows, H), dh = zeros, d_state = zeros, squashed;
  Array d[4], d_recurrent = Array::Zero(kRows, G);  // d: the gradient before each gate's squashing
  Array read = Array::Zero(kStepsPerSum * kRows, H), written = Array::Zero(read.rows(), G);
  d_weights.setZero();
  for (int step = b.steps - 1; step >= 0; --step) {
    const int t = b.Position(step), slot = step % kStepsPerSum * kRows;
    for (int row = 0; row < b.rows; ++row) {
      const T* from = d_outputs + b.At(row, t, H);
      const T* earlier = outputs + b.At(row, b.Position(std::max(step - 1, 0)), H);
      float *to = &dh(row, 0), *h = &read(slot + row, 0);
#pragma omp simd
      for (int i = 0; i < H; ++i) to[i] += Load(from + i), h[i] = Load(earlier + i) * (step > 0);
    }
    const Plane before = step ? b.Saved(step - 1, 4) : Plane(zeros.data(), kRows, H);
    if (b.IsLstm()) {
      Plane i = b.Saved(step, 0), f = b.Saved(step, 1), g = b.Saved(step, 2), o = b.Saved(step, 3);
      squashed = b.Saved(step, 4).tanh();
      d_state += dh * o * (1 - squashed.square());
      b.ZeroPadding(d_state, t);
      d[0] = d_state * g * i * (1 - i);
      d[1] = d_state * before * f * (1 - f);
      d[2] = d_state * i * (1 - g.square());
      d[3] = dh * squashed * o * (1 - o);
      d_state *= f;
    } else {
      Plane z = b.Saved(step, 0), r = b.Saved(step, 1), n = b.Saved(step, 2), hn = b.Saved(step, 3);
      d_state += dh;
      b.ZeroPadding(d_state, t);
      d[0] = d_state * (before - n) * z * (1 - z);
      d[2] = d_state * (1 - z) * (1 - n.square());
      d[3] = d[2] * r;  // of the candidate's recurrent half
      d[1] = d[3] * hn * (1 - r);
      d_state *= z;
    }
    for (int row = 0; row < b.rows; ++row) {
      for (int gate = 0; gate < G / H; ++gate) {
        const float* of_input = &d[gate](row, 0);
        const float* of_recurrent = &d[!b.IsLstm() && gate == 2 ? 3 : gate](row, 0);
        T* to = d_projected + b.At(row, t, G) + gate * H;
        float *recurrent = &d_recurrent(row, gate * H), *d_bias = &d_weights(H, gate * H);
#pragma omp simd
        for (int i = 0; i < H; ++i) {
          Store(of_input[i], to + i), recurrent[i] = of_recurrent[i];
          d_bias[i] += of_input[i], d_bias[G + i] += of_recurrent[i];
        }
      }
    }
    dh = through_kernel(d_recurrent).leftCols(H);
    written.middleRows(slot, kRows) = d_recurrent;
    if (slot == 0) {
      for_kernel.SetRight(written);
      d_weights.topRows(H) += for_kernel(read.transpose()).topLeftCorner(H, G);
    }
  }
  b.ZeroTail(d_projected, G);
}

// Two for each block of rows.
int CountBlocks(const Tensor& mask) { return 2 * ((mask.dim_size(0) + kRows - 1) / kRows); }

template <typename Work>
void ForEachBlock(OpKernelContext* context, const Tensor& mask, Work work) {
  const auto* threads = context->device()->tensorflow_cpu_worker_threads();
  tensorflow::Shard(threads->num_threads, threads->workers, CountBlocks(mask), 1 << 30,
                    [&](int64_t begin, int64_t end) {
                      for (int index = begin; index < end; ++index) work(index);
                    });
}

template <typename T>
struct RecurrenceOp : tensorflow::OpKernel {
  using OpKernel::OpKernel;

  void Compute(OpKernelContext* context) override {
    const Tensor &mask = context->input(0), &kernel = context->input(1);
    const Tensor &bias = context->input(2), &projected = context->input(3);
    const int64_t batch = mask.dim_size(0), length = mask.dim_size(1), units = kernel.dim_size(1);
    Tensor *outputs, *saved;
    OP_REQUIRES_OK(context, context->allocate_output(0, {batch, length, 2 * units}, &outputs));
    OP_REQUIRES_OK(context, context->allocate_output(
                                1, {CountBlocks(mask), length, kPlanes, kRows, units}, &saved));
    ForEachBlock(context, mask, [&](int index) {
      const Block b(mask, kernel, saved->flat<float>().data(), index);
      Forward(b, projected.flat<T>().data(), b.Matrix<T>(kernel, units), b.Matrix<T>(bias, 2),
              outputs->flat<T>().data());
    });
  }
};

template <typename T>
struct RecurrenceGradientOp : tensorflow::OpKernel {
  using OpKernel::OpKernel;

  void Compute(OpKernelContext* context) override {
    const Tensor &mask = context->input(0), &kernel = context->input(1);
    const Tensor &outputs = context->input(2), &d_outputs = context->input(4);
    Tensor saved = context->input(3), *d_projected, *d_weights;
    const int64_t batch = mask.dim_size(0), length = mask.dim_size(1);
    const int64_t units = kernel.dim_size(1), gates = kernel.dim_size(2);
    OP_REQUIRES_OK(context, context->allocate_output(0, {batch, length, 2 * gates}, &d_projected));
    OP_REQUIRES_OK(context, context->allocate_output(
                                1, {CountBlocks(mask) / 2, 2, units + 2, gates}, &d_weights));
    ForEachBlock(context, mask, [&](int index) {
      const Block b(mask, kernel, saved.flat<float>().data(), index);
      float* own = d_weights->flat<float>().data() + index * (units + 2) * gates;
      Backward(b, outputs.flat<T>().data(), d_outputs.flat<T>().data(), b.Matrix<T>(kernel, units),
               d_projected->flat<T>().data(), Eigen::Map<Array>(own, units + 2, gates));
    });
  }
};

}  // namespace

REGISTER_OP("QaZooRecurrence")
    .Attr("T: {float, bfloat16}")
    .Input("mask: bool")    // (B, T)
    .Input("kernel: T")     // (2, H, G)
    .Input("bias: T")       // (2, 2, G): each direction's input and recurrent bias
    .Input("projected: T")  // (B, T, 2G)
    .Output("outputs: T")   // (B, T, 2H)
    .Output("saved: float");

REGISTER_OP("QaZooRecurrenceGradient")
    .Attr("T: {float, bfloat16}")
    .Input("mask: bool")
    .Input("kernel: T")
    .Input("outputs: T")
    .Input("saved: float")
    .Input("d_outputs: T")
    .Output("d_projected: T")
    .Output("d_weights: float");  // (blocks, 2, H + 2, G), to be summed over the blocks

#define REGISTER(NAME, OP, T) \
  REGISTER_KERNEL_BUILDER(Name(NAME).Device(tensorflow::DEVICE_CPU).TypeConstraint<T>("T"), OP<T>)
REGISTER("QaZooRecurrence", RecurrenceOp, float);
REGISTER("QaZooRecurrence", RecurrenceOp, bfloat16);
REGISTER("QaZooRecurrenceGradient", RecurrenceGradientOp, float);
REGISTER("QaZooRecurrenceGradient", RecurrenceGradientOp, bfloat16);
