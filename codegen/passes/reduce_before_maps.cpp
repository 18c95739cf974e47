#include <algorithm>

#include "codegen/graph/transform.hpp"
#include "codegen/passes/rewrite.hpp"

namespace convfuse {
namespace {

bool divides(const Dims& part, const Dims& whole) {
  return std::ranges::all_of(kAxes, [&](Axis axis) { return whole[axis] % part[axis] == 0; });
}

/// A Reduce or a Window, to be applied to something earlier than its operand.
class Mover {
 public:
  Mover(Graph& graph, Node pool, std::vector<std::string>& applied)
      : graph_(graph), pool_(std::move(pool)), applied_(applied) {}

  NodeId sum(NodeId x) {
    const Node node = graph_[x];
    if (const auto merged = merged_with(node, Reducer::Sum))
      return Mover(graph_, *merged, applied_).sum(node.operands[0]);
    if (const auto zeros = pool_.is<Reduce>() ? cancelled_sums(node) : std::nullopt) {
      applied_.push_back(pool_.label + ": cancels the deviations that " + node.label + " leaves");
      Dims rest = pool_.as<Reduce>()->block;
      for (const Axis axis : kAxes) rest[axis] /= node.shape[axis] / graph_[*zeros].shape[axis];
      return rest == kOnes ? *zeros : graph_.reduce(Reducer::Sum, *zeros, rest);
    }
    const bool affine = node.is(Op::Add) || node.is(Op::Sub) || node.is(Op::Mul) || node.is(Op::Div);
    const auto split = affine ? split_operands(node, is_constant_in_window()) : std::nullopt;
    if (!split) return affine ? sum_over_space_first(x) : apply(Reducer::Sum, x);

    note_moved(node);
    NodeId other = split->other;
    const NodeId summed = sum(split->data);
    if (node.is(Op::Add) || node.is(Op::Sub)) other = graph_.map(Op::Mul, {other, total_weight(node.shape)});
    return like(node, {summed, other});
  }

  /// The maximum where `direction` is 1 and the minimum where it is -1.
  NodeId extreme(NodeId x, NodeId direction) {
    const Node node = graph_[x];
    const std::optional<double> known = value_of(direction);
    const Reducer reducer = known && *known < 0 ? Reducer::Min : Reducer::Max;
    if (const auto merged = known ? merged_with(node, reducer) : std::nullopt)
      return Mover(graph_, *merged, applied_).extreme(node.operands[0], direction);

    if (node.is<Map>() && info(node.as<Map>()->op).increasing) {
      note_moved(node);
      return like(node, {extreme(node.operands[0], direction)});
    }
    if (const auto split = is_monotone(node) ? split_operands(node, is_constant_in_window()) : std::nullopt) {
      note_moved(node);
      if (node.is(Op::Mul) || node.is(Op::Div)) direction = product(direction, sign_of(split->other));
      return like(node, {extreme(split->data, direction), split->other});
    }
    if (known && (reducer == Reducer::Max || pool_.is<Reduce>())) return apply(reducer, x);
    return graph_.map(Op::Mul, {apply(Reducer::Max, graph_.map(Op::Mul, {x, direction})), direction});
  }

 private:
  struct Operands {
    NodeId data, other;
  };
  using Test = std::function<bool(NodeId other, const Dims& shape)>;

  std::optional<Operands> split_operands(const Node& node, const Test& qualifies) const {
    const bool commutes = node.is(Op::Add) || node.is(Op::Mul) || node.is(Op::Maximum) || node.is(Op::Minimum);
    for (const std::size_t data : {0U, 1U}) {
      const Operands split{node.operands[data], node.operands[1 - data]};
      if ((data == 0 || commutes) && graph_[split.data].shape == node.shape && qualifies(split.other, node.shape))
        return split;
    }
    return std::nullopt;
  }

  Test is_constant_in_window() const {
    return [this](NodeId other, const Dims& shape) {
      for (const Axis axis : kAxes) {
        const Int extent = graph_[other].shape[axis];
        if (extent == 1 || !pools_along(axis, shape)) continue;
        if (!pool_.is<Reduce>() || shape[axis] / extent % pool_.as<Reduce>()->block[axis] != 0) return false;
      }
      return true;
    };
  }

  bool pools_along(Axis axis, const Dims& shape) const {
    return pool_.shape[axis] != shape[axis] || (pool_.is<Window>() && pool_.as<Window>()->axes[axis] != WindowAxis{});
  }

  bool is_monotone(const Node& node) const {
    if (node.is(Op::LeakyRelu) || node.is(Op::Elu)) return value_of(node.operands[1]).value_or(-1) >= 0;
    if (node.is(Op::Div)) return value_of(node.operands[1]).value_or(0) != 0;
    return node.is(Op::Add) || node.is(Op::Sub) || node.is(Op::Mul) || node.is(Op::Maximum) || node.is(Op::Minimum);
  }

  /// Deviations from a mean add up to zero, where a real sum would leave its rounding error. For those, or a multiple
  /// of them, this gives the sum over each mean's block if the pool takes whole blocks: zero, or NaN as the data has
  /// it.
  std::optional<NodeId> cancelled_sums(const Node& node) {
    if (!node.is(Op::Sub) && !node.is(Op::Mul)) return std::nullopt;
    const NodeId data = node.operands[0], other = node.operands[1];
    if (graph_[data].shape != node.shape) return std::nullopt;
    if (node.is(Op::Mul)) {
      const auto zeros = cancelled_sums(Node(graph_[data]));
      if (!zeros || !divides(graph_[other].shape, graph_[*zeros].shape)) return std::nullopt;
      return graph_.map(Op::Mul, {*zeros, other});
    }
    if (!graph_[other].is(Op::MeanOf)) return std::nullopt;
    const Node& moments = graph_[graph_[other].operands[0]];
    if (moments.operands[0] != data || !divides(moments.as<Reduce>()->block, pool_.as<Reduce>()->block))
      return std::nullopt;
    return graph_.map(Op::Sub, {other, other});
  }

  /// Coefficients that differ between channels still let the part of the sum that is over space go first.
  NodeId sum_over_space_first(NodeId x) {
    const Node node = graph_[x];
    if (!pool_.is<Reduce>()) return apply(Reducer::Sum, x);
    Dims space = pool_.as<Reduce>()->block, rest = kOnes;
    Node inner = pool_;
    for (const Axis axis : {N, C}) {
      std::swap(space[axis], rest[axis]);
      inner.shape[axis] = node.shape[axis];
    }
    inner.kind = Reduce{Reducer::Sum, space};
    Mover mover(graph_, inner, applied_);
    if (rest == kOnes || space == kOnes || !split_operands(node, mover.is_constant_in_window()))
      return apply(Reducer::Sum, x);
    return graph_.add(Reduce{Reducer::Sum, rest}, pool_.shape, {mover.sum(x)});
  }

  /// One Reduce in place of this one and `earlier`, if both are of a kind and pool over space alone.
  std::optional<Node> merged_with(const Node& earlier, Reducer reducer) {
    if (!pool_.is<Reduce>() || !earlier.is<Reduce>() || earlier.as<Reduce>()->reducer != reducer) return std::nullopt;
    Reduce both = *pool_.as<Reduce>();
    for (const Axis axis : kAxes) both.block[axis] *= earlier.as<Reduce>()->block[axis];
    if (both.block[N] * both.block[C] > 1) return std::nullopt;
    applied_.push_back(pool_.label + ": merged with " + earlier.label);
    return Node{both, pool_.shape, {}, pool_.label};
  }

  NodeId apply(Reducer reducer, NodeId x) {
    Node::Kind kind = pool_.kind;
    if (auto* reduce = std::get_if<Reduce>(&kind)) {
      if (reduce->block == kOnes && graph_[x].shape == pool_.shape) return x;
      reduce->reducer = reducer;
    }
    return graph_.add(kind, pool_.shape, {x});
  }

  /// What the sum makes of ones. It is less where a window hangs over the edge.
  NodeId total_weight(const Dims& shape) {
    if (pool_.is<Reduce>()) return graph_.constant(static_cast<double>(volume(pool_.as<Reduce>()->block)));
    Dims from = kOnes, to = kOnes;
    for (const Axis axis : kAxes) {
      if (!pools_along(axis, shape)) continue;
      from[axis] = shape[axis];
      to[axis] = pool_.shape[axis];
    }
    return graph_.add(pool_.kind, to, {graph_.add(Constant{1}, from)});
  }

  /// Leaves out factors that cannot be negative, such as a norm's inverse deviation, which is not known in time.
  NodeId sign_of(NodeId x) {
    const Node node = graph_[x];
    if (const auto value = value_of(x)) return graph_.constant(*value < 0 ? -1 : 1);
    if (node.is(Op::Mul)) return product(sign_of(node.operands[0]), sign_of(node.operands[1]));
    const bool positive = node.is(Op::Rsqrt) || node.is(Op::Sqrt) || node.is(Op::Exp) || node.is(Op::Sigmoid);
    return positive ? graph_.constant(1) : graph_.map(Op::Sign, {x});
  }

  NodeId product(NodeId a, NodeId b) {
    const std::optional<double> x = value_of(a), y = value_of(b);
    if (x && y) return graph_.constant(*x * *y);
    if (x == 1.0) return b;
    return y == 1.0 ? a : graph_.map(Op::Mul, {a, b});
  }

  std::optional<double> value_of(NodeId x) const {
    const auto* constant = graph_[x].as<Constant>();
    return constant ? std::optional(constant->value) : std::nullopt;
  }

  NodeId like(const Node& map, std::vector<NodeId> operands) {
    graph_.set_label(map.label);
    const NodeId moved = graph_.map(map.as<Map>()->op, std::move(operands));
    graph_.set_label(pool_.label);
    return moved;
  }

  void note_moved(const Node& map) {
    if (map.label != pool_.label)
      applied_.push_back(pool_.label + ": taken before " + (map.label.starts_with("conv") ? "the bias of " : "") +
                         map.label);
  }

  Graph& graph_;
  Node pool_;
  std::vector<std::string>& applied_;
};

/// A dilated window can straddle a short axis. Its maximum is then -infinity, whatever maps came before it.
bool can_be_empty(const Graph& graph, const Node& pool) {
  const auto* window = pool.as<Window>();
  return window && std::ranges::any_of(kAxes, [&](Axis axis) {
           return window->axes[axis].offset < 0 && window->axes[axis].dilation > graph[pool.operands[0]].shape[axis];
         });
}

}  // namespace

void reduce_before_maps(Rewritten& state) {
  state.graph = transform(state.graph, [&](Graph& graph, const Node& node, NodeId) -> std::optional<NodeId> {
    if (!node.is<Reduce>() && !node.is<Window>()) return std::nullopt;
    const Reducer reducer = node.is<Reduce>() ? node.as<Reduce>()->reducer : node.as<Window>()->reducer;
    if (can_be_empty(graph, node)) return std::nullopt;
    Mover mover(graph, node, state.applied);
    if (reducer == Reducer::Sum) return mover.sum(node.operands[0]);
    if (reducer != Reducer::Max && reducer != Reducer::Min) return std::nullopt;
    return mover.extreme(node.operands[0], graph.constant(reducer == Reducer::Max ? 1 : -1));
  });
}

}  // namespace convfuse
