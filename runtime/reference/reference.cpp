#include "runtime/reference/reference.hpp"

#include <algorithm>

#include "codegen/graph/transform.hpp"
#include "runtime/reference/array.hpp"
#include "runtime/reference/floats.hpp"

namespace convfuse {
namespace {

using namespace reference;

/// Where a view reads an axis of `size` elements for position `o`; -1 means the fill.
Int viewed_index(const ViewAxis& axis, Border border, Int o, Int size) {
  if (axis.scale != 0) return std::min(static_cast<Int>(static_cast<float>(o) * axis.scale), size - 1);
  const Int i = o / axis.repeat + axis.offset;
  if (i >= 0 && i < size) return i;
  if (border == Border::Fill) return -1;
  if (border == Border::Replicate || size == 1) return std::clamp<Int>(i, 0, size - 1);
  const Int period = border == Border::Circular ? size : 2 * size - 2;
  const Int phase = i - floor_div(i, period) * period;
  return phase < size ? phase : period - phase;
}

template <class Round>
Array rounded(const Array& array, const Round& round) {
  Array result(array.shape);
  parallel_for(volume(array.shape), 1, [&](Int begin, Int end) {
    std::transform(array.data() + begin, array.data() + end, result.data() + begin,
                   [&](double value) { return round(static_cast<float>(value)); });
  });
  return result;
}

/// Visits a node's kind.
struct Evaluator {
  const Signature& signature;
  std::span<void* const> tensors;
  Rounding rounding;
  const Dims& shape;
  std::vector<Fields> operands;

  const Array& input(std::size_t operand = 0) const { return operands.at(operand).at(0); }

  /// Rearranges each of the operands' fields alike, with `element(field, position)`.
  template <class Element>
  Fields rearranged(const Element& element) const {
    Fields result;
    for (std::size_t field = 0; field < operands.at(0).size(); ++field)
      result.push_back(generate(shape, [&](const Dims& at) { return element(field, at); }));
    return result;
  }

  Fields operator()(const Source& source) const {
    const DType dtype = signature.tensors.at(source.tensor).dtype;
    const void* const data = tensors[source.tensor];
    return {generate(shape, [&](const Dims& at) { return load_element(dtype, data, dot(at, source.strides)); })};
  }

  Fields operator()(const Constant& constant) const {
    return {generate(shape, [&](const Dims& /*at*/) { return constant.value; })};
  }

  Fields operator()(const Coordinate& coordinate) const {
    return {generate(shape, [&](const Dims& at) { return static_cast<double>(at[coordinate.axis]); })};
  }

  Fields operator()(const Map& map) const {
    const auto evaluate = info(map.op).evaluate;
    if (evaluate == nullptr) return {operands.at(0).at(map.op == Op::MeanOf || map.op == Op::PeakOf ? 0 : 1)};

    struct Cursor {
      const double* element;
      Int repeat, left;
      double next() {
        if (left-- == 0) ++element, left = repeat - 1;
        return *element;
      }
    };
    const Array result(shape);
    for_each_row(shape, 8, [&](const Dims& at) {
      const auto cursor = [&](std::size_t operand) {
        const Array& array = input(std::min(operand, operands.size() - 1));
        Dims from = at;
        for (const Axis axis : kAxes)
          if (array.shape[axis] != shape[axis]) from[axis] /= shape[axis] / array.shape[axis];
        const Int repeat = shape[W] / array.shape[W];
        return Cursor{array.at(from), repeat, repeat};
      };
      std::generate_n(result.at(at), shape[W], [evaluate, x = cursor(0), y = cursor(1), z = cursor(2)]() mutable {
        return evaluate(x.next(), y.next(), z.next());
      });
    });
    return {result};
  }

  Fields operator()(const Conv& conv) const {
    if (rounding == Rounding::None) return {convolve(conv, shape, input(0), input(1), false)};
    const bool tf32 = signature.dtype == DType::Float32 && signature.math == Math::Tf32;
    const auto operand = [&](float value) { return tf32 ? round_to_tf32(value) : round_to(signature.dtype, value); };
    return {convolve(conv, shape, rounded(input(0), operand), rounded(input(1), operand), true)};
  }

  Fields operator()(const Reduce& kind) const { return reduce(kind, shape, operands.at(0)); }
  Fields operator()(const Window& window) const { return {gather(window, shape, input())}; }

  Fields operator()(const View& view) const {
    PerAxis<std::vector<Int>> indices;
    for (const Axis axis : kAxes)
      for (Int o = 0; o < shape[view.axes[axis].from]; ++o)
        indices[axis].push_back(viewed_index(view.axes[axis], view.border, o, input().shape[axis]));
    return rearranged([&](std::size_t field, const Dims& at) {
      Dims from{};
      for (const Axis axis : kAxes) {
        from[axis] = indices[axis][at[view.axes[axis].from]];
        if (from[axis] < 0) return view.fill;
      }
      return *operands[0][field].at(from);
    });
  }

  Fields operator()(const Concat& concat) const {
    return rearranged([&](std::size_t field, Dims at) {
      auto part = operands.begin();
      for (; at[concat.axis] >= part->front().shape[concat.axis]; ++part)
        at[concat.axis] -= part->front().shape[concat.axis];
      return *(*part)[field].at(at);
    });
  }

  Fields operator()(const Patches& patches) const {
    Dims patch = patches.block;
    patch[C] = input().shape[C];
    const Dims radices = dense_strides(patch, signature.layout);
    return rearranged([&](std::size_t field, const Dims& at) {
      Dims from{};
      for (const Axis axis : kAxes)
        from[axis] = (axis == C ? 0 : at[axis] * patch[axis]) + at[C] / radices[axis] % patch[axis];
      return *operands[0][field].at(from);
    });
  }

  Fields operator()(const Shuffle& shuffle) const {
    return rearranged([&, f = shuffle.factor](std::size_t field, const Dims& at) {
      return *operands[0][field].at({at[N], (at[C] * f + at[H] % f) * f + at[W] % f, at[D], at[H] / f, at[W] / f});
    });
  }
};

/// What PyTorch's convs return: the sums with their bias, if they have one.
PerNode<bool> conv_results(const Graph& graph) {
  PerNode<bool> results(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    results[id] = node.is<Conv>();
    if (!node.is(Op::Add)) continue;
    if (const NodeId sums = node.operands[0]; graph[sums].is<Conv>() && graph[sums].label == node.label)
      results[sums] = false, results[id] = true;
  }
  return results;
}

}  // namespace

void run_reference(const Graph& graph, std::span<void* const> tensors, Rounding rounding) {
  PerNode<int> uses = count_uses(graph);
  const PerNode<bool> is_conv_result = conv_results(graph);
  PerNode<Fields> values(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (uses[id] == 0) continue;
    const Node& node = graph[id];
    Evaluator evaluator{graph.signature, tensors, rounding, node.shape};
    for (const NodeId operand : node.operands) {
      evaluator.operands.push_back(values[operand]);
      if (--uses[operand] == 0) values[operand].clear();
    }
    values[id] = std::visit(evaluator, node.kind);
    evaluator.operands.clear();
    if (rounding == Rounding::None || node.is<Source>()) continue;
    const DType kept = is_conv_result[id] ? graph.signature.dtype : DType::Float32;
    for (Array& field : values[id]) field = rounded(field, [&](float value) { return round_to(kept, value); });
  }

  // Last of all, since a Source reads a tensor as it was before the run.
  for (const Result& result : graph.results) {
    const Array& value = values[result.node].at(0);
    const DType dtype = graph.signature.tensors.at(result.tensor).dtype;
    for_each_row(value.shape, 2, [&](const Dims& at) {
      const double* const row = value.at(at);
      const Int first = dot(at, result.strides);
      for (Int w = 0; w < value.shape[W]; ++w)
        store_element(dtype, tensors[result.tensor], first + w * result.strides[W], row[w]);
    });
  }
}

}  // namespace convfuse
