// A pipeline as a DAG of five-axis values. Every spec op expands into the few kinds of node here.
#pragma once

#include <compare>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "codegen/graph/dims.hpp"
#include "codegen/graph/ops.hpp"
#include "convfuse/tensor.hpp"

namespace convfuse {

using NodeId = int;

/// One of the caller's tensors, as it was before the run.
struct Source {
  int tensor = 0;
  Dims strides{};
  auto operator<=>(const Source&) const = default;
};

struct Constant {
  double value = 0;
  auto operator<=>(const Constant&) const = default;
};

/// Each element's own position along an axis.
struct Coordinate {
  Axis axis = W;
  auto operator<=>(const Coordinate&) const = default;
};

/// A scalar function. An operand's extent divides the result's, and each of its elements is repeated to fill it:
/// that is broadcasting, and also how a group's statistics reach its channels.
struct Map {
  Op op = Op::Add;
  auto operator<=>(const Map&) const = default;
};

/// Tap k joins output o and input i where i = o * stride + k * dilation - padding; a transposed conv swaps o and i.
/// Inputs out of range are zero, so the node's shape says how much padding follows. `padding` may be negative.
struct ConvAxis {
  Int stride = 1, dilation = 1, padding = 0;
  auto operator<=>(const ConvAxis&) const = default;
};

/// Operands: the input, and weights shaped as in PyTorch. A bias is a Map of its own.
struct Conv {
  PerAxis<ConvAxis> axes{};  // N and C are unused
  Int groups = 1;
  bool transposed = false;
  auto operator<=>(const Conv&) const = default;
};

/// Moments yields the mean and the biased variance. ExpSum yields the peak, max(x), and the total of exp(x - peak),
/// in which an infinite peak counts as 0. Maps such as Op::MeanOf pick those fields.
enum class Reducer { Sum, Max, Min, Moments, ExpSum };

/// Whether its result holds one of the elements as it was.
constexpr bool selects(Reducer reducer) { return reducer != Reducer::Sum && reducer != Reducer::Moments; }

/// Element o combines the operand's elements [o * block, (o + 1) * block) that exist. This covers whole axes,
/// channel groups and plain pools. An operand that is itself a Moments or an ExpSum holds partials to merge.
struct Reduce {
  Reducer reducer = Reducer::Sum;
  Dims block = kOnes;
  auto operator<=>(const Reduce&) const = default;
};

struct WindowAxis {
  enum class Kind {
    Sliding,   // `size` taps of weight 1 at o * stride + k * dilation + offset; those out of range are left out
    Adaptive,  // the mean of [floor(o * in / out), ceil((o + 1) * in / out))
    Linear,    // interpolation at max(0, (o * stride + offset) / size), the upper neighbour clamped to the last
  };
  Kind kind = Kind::Sliding;
  Int size = 1, stride = 1, dilation = 1, offset = 0;
  auto operator<=>(const WindowAxis&) const = default;
};

/// A gather over windows that may overlap or hang over the edge: a weighted Sum, or a Max.
struct Window {
  Reducer reducer = Reducer::Sum;
  PerAxis<WindowAxis> axes{};
  auto operator<=>(const Window&) const = default;
};

enum class Border { Fill, Reflect, Replicate, Circular };

/// Where one of the operand's axes is read: at (o / repeat + offset), with o the position along the result's axis
/// `from`. A `scale` other than 0 means min(floor(o * scale), last) in float32 instead, as in PyTorch's `nearest`.
struct ViewAxis {
  Axis from = N;
  Int repeat = 1, offset = 0;
  float scale = 0;
  auto operator<=>(const ViewAxis&) const = default;
};

/// Padding, cropping, nearest upsampling and moved axes.
struct View {
  PerAxis<ViewAxis> axes{{{N}, {C}, {D}, {H}, {W}}};
  Border border = Border::Fill;
  double fill = 0;
  auto operator<=>(const View&) const = default;
};

struct Concat {
  Axis axis = C;
  auto operator<=>(const Concat&) const = default;
};

/// PyTorch's pixel_shuffle, from C to H and W.
struct Shuffle {
  Int factor = 1;
  auto operator<=>(const Shuffle&) const = default;
};

/// The elements of each block of pixels become the channels of one pixel, in the memory order of the graph's layout.
struct Patches {
  Dims block = kOnes;
  auto operator<=>(const Patches&) const = default;
};

struct Node {
  using Kind = std::variant<Source, Constant, Coordinate, Map, Conv, Reduce, Window, View, Concat, Shuffle, Patches>;

  Kind kind;
  Dims shape = kOnes;
  std::vector<NodeId> operands;
  std::string label;  // the spec op that it came from, such as `conv_2`; for people only, and never the user's text

  template <class T>
  const T* as() const {
    return std::get_if<T>(&kind);
  }
  template <class T>
  bool is() const {
    return std::holds_alternative<T>(kind);
  }
  bool is(Op op) const { return is<Map>() && as<Map>()->op == op; }
  bool moves_elements() const { return is<View>() || is<Concat>() || is<Shuffle>() || is<Patches>(); }
};

/// A node that is written to one of the caller's tensors.
struct Result {
  NodeId node = 0;
  int tensor = 0;
  Dims strides{};
};

enum class Math { Tf32, Fp32 };

/// Tensor cores take a grouped conv only if each group's outputs are a multiple of this.
inline constexpr Int kGroupOutputsAtOnce = 8;

/// What a graph has besides its nodes.
struct Signature {
  std::string name;  // the user's text
  DType dtype = DType::Float32;
  Layout layout = Layout::ChannelsFirst;
  Math math = Math::Tf32;
  std::vector<TensorInfo> tensors;

  bool forbids_tensor_cores() const { return dtype == DType::Float32 && math == Math::Fp32; }
};

class Graph {
 public:
  Signature signature;
  std::vector<Result> results;

  /// Nodes come after their operands.
  const Node& operator[](NodeId id) const { return nodes_.at(static_cast<std::size_t>(id)); }
  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }

  /// For a graph that no more nodes will be added to.
  Node& edit(NodeId id) { return nodes_.at(static_cast<std::size_t>(id)); }

  /// Nodes added from now on carry this label.
  void set_label(std::string label) { label_ = std::move(label); }

  /// Appends a node, or finds the equal one that is already there.
  NodeId add(Node::Kind kind, const Dims& shape, std::vector<NodeId> operands = {});
  NodeId constant(double value) { return add(Constant{value}, kOnes); }
  /// Takes its shape from the operands.
  NodeId map(Op op, std::vector<NodeId> operands);
  /// Drops what is left over after the last whole block.
  NodeId reduce(Reducer reducer, NodeId operand, const Dims& block);

 private:
  std::vector<Node> nodes_;
  std::multimap<std::size_t, NodeId> by_hash_;
  std::string label_;
};

/// The graph's meaning as text: equal for equal pipelines, whatever their names, comments and key order.
std::string canonical_text(const Graph& graph);

/// One line for people, such as "%7 = add(%5, %6) [128, 16, 14, 62, 62]".
std::string describe(const Graph& graph, NodeId id);

}  // namespace convfuse
