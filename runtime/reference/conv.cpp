#include <algorithm>

#include "runtime/reference/array.hpp"

namespace convfuse::reference {
namespace {

/// The pairs that one tap joins along an axis: `count` of them, in even steps.
struct Run {
  Int count = 0, output = 0, input = 0, output_step = 1, input_step = 1;
};

std::vector<Run> runs_along(Axis axis, const Conv& conv, const Dims& out, const Dims& in, const Dims& kernel) {
  const auto [stride, dilation, padding] = conv.axes[axis];
  const Int sites = (conv.transposed ? in : out)[axis], reached = (conv.transposed ? out : in)[axis];
  std::vector<Run> runs;
  for (Int tap = 0; tap < kernel[axis]; ++tap) {
    Run run{.input_step = stride};
    for (Int site = 0; site < sites; ++site)
      if (const Int at = site * stride + tap * dilation - padding; at >= 0 && at < reached && run.count++ == 0) {
        run.output = site;
        run.input = at;
      }
    runs.push_back(conv.transposed ? Run{run.count, run.input, run.output, run.input_step, run.output_step} : run);
  }
  return runs;
}

/// The input that the run joins to `output`, or -1.
Int input_for(const Run& run, Int output) {
  const Int steps = (output - run.output) / run.output_step;
  const bool joined = steps >= 0 && steps < run.count && run.output + steps * run.output_step == output;
  return joined ? run.input + steps * run.input_step : -1;
}

/// Adds one tap of `Count` input channels to a row; several at once spare loads and stores of the sums.
template <Int Count>
void accumulate(double* sums, const Run& run, const double* in, Int in_stride, const double* weight, Int weight_stride,
                bool in_float32) {
  std::array<double, Count> weights{};
  for (Int c = 0; c < Count; ++c) weights[c] = weight[c * weight_stride];
  for (Int i = 0; i < run.count; ++i) {
    double sum = 0;
#pragma GCC unroll 8
    for (Int c = 0; c < Count; ++c) sum += weights[c] * in[c * in_stride + run.input + i * run.input_step];
    double& total = sums[run.output + i * run.output_step];
    total = in_float32 ? static_cast<float>(total + sum) : total + sum;
  }
}

}  // namespace

Array convolve(const Conv& conv, const Dims& shape, const Array& input, const Array& weights, bool in_float32) {
  const Dims& kernel = weights.shape;
  PerAxis<std::vector<Run>> runs;
  for (const Axis axis : kSpatialAxes) runs[axis] = runs_along(axis, conv, shape, input.shape, kernel);
  const Int ins = input.shape[C] / conv.groups, outs = shape[C] / conv.groups;
  const Int in_stride = input.strides[C], weight_stride = weights.strides[conv.transposed ? N : C];

  Array result(shape);
  for_each_row(shape, ins * weights.strides[C], [&](const Dims& at) {
    double* const sums = result.at(at);
    std::fill_n(sums, shape[W], 0);
    const Int first_in = at[C] / outs * ins;
    Dims tap = conv.transposed ? Dims{first_in, at[C] % outs} : Dims{at[C], 0};
    for (tap[D] = 0; tap[D] < kernel[D]; ++tap[D])
      for (tap[H] = 0; tap[H] < kernel[H]; ++tap[H]) {
        const Int d = input_for(runs[D][tap[D]], at[D]), h = input_for(runs[H][tap[H]], at[H]);
        if (d < 0 || h < 0) continue;
        const double* const row = input.at({at[N], first_in, d, h, 0});
        const double* weight = weights.at(tap);
        for (const Run& run : runs[W]) {
          Int c = 0;
          for (; c + 8 <= ins; c += 8)
            accumulate<8>(sums, run, row + c * in_stride, in_stride, weight + c * weight_stride, weight_stride,
                          in_float32);
          for (; c < ins; ++c)
            accumulate<1>(sums, run, row + c * in_stride, 0, weight + c * weight_stride, 0, in_float32);
          ++weight;
        }
      }
  });
  return result;
}

}  // namespace convfuse::reference
