// loops.h as two TensorFlow operators, which share their blocks out among its threads.

#include <type_traits>

#include "loops.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/util/work_sharder.h"

namespace {

using tensorflow::OpKernelContext;
using tensorflow::Tensor;

// Both operators start with the same three inputs.
template <typename T>
struct Call {
  explicit Call(OpKernelContext* context)
      : context(context),
        batch(context->input(0).dim_size(0)),
        length(context->input(0).dim_size(1)),
        units(context->input(1).dim_size(1) - 1),
        gates(context->input(2).scalar<int>()()),
        blocks(2 * ((batch + kRows - 1) / kRows)) {}

  const T* Input(int index) const { return context->input(index).flat<T>().data(); }

  template <typename Work>
  void ForEachBlock(const Tensor& saved, Work work) const {
    if constexpr (std::is_same_v<T, float>) {
      ForEachBlockWith<PlainProduct>(saved, work);
    } else if (HasTiles()) {
      ForEachBlockWith<TileProduct>(saved, work);
    } else {
      ForEachBlockWith<PairProduct>(saved, work);
    }
  }

  template <typename Product, typename Work>
  void ForEachBlockWith(const Tensor& saved, Work work) const {
    const auto* pool = context->device()->tensorflow_cpu_worker_threads();
    tensorflow::Shard(pool->num_threads, pool->workers, blocks, 1 << 30, [&](int begin, int end) {
      for (int index = begin; index < end; ++index) {
        Block<T, Product> block(index, batch, length, units, gates,
                                context->input(0).flat<bool>().data(), Input(1),
                                static_cast<Saved<T>*>(saved.data()));
        work(block, index);
      }
    });
  }

  OpKernelContext* const context;
  const int64_t batch, length, units, gates, blocks;
};

template <typename T>
struct RecurrenceOp : tensorflow::OpKernel {
  using OpKernel::OpKernel;

  void Compute(OpKernelContext* context) override {
    const Call<T> c(context);
    const int64_t bytes = kRows * Groups(c.units) * sizeof(Saved<T>);
    Tensor *outputs, *saved;
    OP_REQUIRES_OK(context,
                   context->allocate_output(0, {c.batch, c.length, 2 * c.units}, &outputs));
    OP_REQUIRES_OK(context, context->allocate_output(1, {c.blocks, c.length, bytes}, &saved));
    c.ForEachBlock(*saved, [&](auto& block, int) {
      block.Forward(c.Input(3), outputs->flat<T>().data());
    });
  }
};

template <typename T>
struct RecurrenceGradientOp : tensorflow::OpKernel {
  using OpKernel::OpKernel;

  void Compute(OpKernelContext* context) override {
    const Call<T> c(context);
    const int64_t rows = c.units + 1, columns = 4 * c.units, width = 2 * c.gates * c.units;
    Tensor *d_projected, *d_kernels;
    OP_REQUIRES_OK(context, context->allocate_output(0, {c.batch, c.length, width}, &d_projected));
    OP_REQUIRES_OK(context,
                   context->allocate_output(1, {c.blocks / 2, 2, rows, columns}, &d_kernels));
    c.ForEachBlock(context->input(3), [&](auto& block, int index) {
      block.Backward(c.Input(4), c.Input(5), d_projected->flat<T>().data(),
                     d_kernels->flat<float>().data() + index * rows * columns);
    });
  }
};

}  // namespace

REGISTER_OP("QaZooRecurrence")
    .Attr("T: {float, bfloat16}")
    .Input("mask: bool")    // (B, T)
    .Input("kernels: T")    // (2, H + 1, 4H)
    .Input("gates: int32")  // 4 for an LSTM, 3 for a GRU
    .Input("projected: T")  // (B, T, 2 * gates * H)
    .Output("outputs: T")   // (B, T, 2H)
    .Output("saved: uint8");

REGISTER_OP("QaZooRecurrenceGradient")
    .Attr("T: {float, bfloat16}")
    .Input("mask: bool")
    .Input("kernels: T")
    .Input("gates: int32")
    .Input("saved: uint8")
    .Input("outputs: T")
    .Input("d_outputs: T")
    .Output("d_projected: T")
    .Output("d_kernels: float");  // one for each block of rows, to be summed

#define REGISTER(NAME, OP, T) \
  REGISTER_KERNEL_BUILDER(Name(NAME).Device(tensorflow::DEVICE_CPU).TypeConstraint<T>("T"), OP<T>)
REGISTER("QaZooRecurrence", RecurrenceOp, float);
REGISTER("QaZooRecurrence", RecurrenceOp, Eigen::bfloat16);
REGISTER("QaZooRecurrenceGradient", RecurrenceGradientOp, float);
REGISTER("QaZooRecurrenceGradient", RecurrenceGradientOp, Eigen::bfloat16);
