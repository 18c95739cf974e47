#include "codegen/emit/values.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

namespace convfuse {
namespace {

constexpr Int kMostUnrolledTaps = 32;
constexpr Int kLongestFloatSum = 256;  // one term after another, a longer one loses too much

std::string literal(double value) {
  const auto narrow = static_cast<float>(value);
  if (std::isnan(narrow)) return "not_a_number()";
  if (std::isinf(narrow)) return narrow > 0 ? "infinity()" : "-infinity()";
  const std::string digits = fmt::format("{}", narrow);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0F" : "F");
}

std::string call(Op op, const std::vector<std::string>& operands) {
  if (op == Op::Add || op == Op::Mul)
    return fmt::format("{} {} {}", operands[0], op == Op::Add ? '+' : '*', operands[1]);
  return fmt::format("{}({})", info(op).name, fmt::join(operands, ", "));
}

std::string sum_of_terms(const Index& index, const Dims& shape, const Dims& strides, const auto& part) {
  const PerAxis<Axis> order = axes_by_stride(shape, strides);
  std::string sum;
  for (const Axis axis : std::views::reverse(order)) {
    const Coord& coord = index[axis];
    const std::string text = or_zero(std::invoke(part, coord));
    if (shape[axis] == 1 || text == "0") continue;
    const bool wide = (std::max(coord.high(), -coord.low()) + 1) * strides[axis] > Int{1} << 30;
    sum = plus(sum, wide ? fmt::format("{} * {}LL", grouped(text), strides[axis]) : times(text, strides[axis]));
  }
  return sum;
}

class Evaluator {
 public:
  explicit Evaluator(KernelWriter& kernel) : kernel_(kernel), code_(kernel.code), graph_(kernel.site.graph) {}

  std::string value(NodeId id, Index index, const InRegisters& in_registers = nullptr) {
    if (const auto held = in_registers ? in_registers(id) : std::nullopt) return *held;
    const Node& node = graph_[id];
    std::string key = fmt::format("%{}", id);
    for (const Axis axis : kAxes) {
      index[axis] = node.shape[axis] == 1 ? Coord{} : index[axis].named(code_, axis);
      key += ',' + index[axis].text();
    }
    if (const auto known = code_.recall(key)) return *known;
    std::string result = compute(id, index, in_registers);
    code_.remember(key, result);
    return result;
  }

  Address address(NodeId id, const Index& index) {
    const Node& node = graph_[id];
    if (const auto* source = node.as<Source>())
      return {plus(kernel_.read(source->tensor), grouped(offset_of(index, node.shape, source->strides))), ""};
    if (node.is<View>()) {
      std::string inside;
      const Address inner = address(node.operands[0], viewed(node, index, inside));
      return {inner.pointer, both(inside, inner.inside)};
    }
    std::string pointer, inside;
    for_each_part(node, index, [&](NodeId part, const Index& at, const std::string& chosen) {
      const Address inner = address(part, at);
      pointer += chosen.empty() ? inner.pointer : fmt::format("{} ? {} : ", chosen, inner.pointer);
      if (!inner.inside.empty() || !inside.empty() || !chosen.empty())
        inside += chosen.empty() ? or_true(inner.inside) : fmt::format("{} ? {} : ", chosen, or_true(inner.inside));
    });
    return {code_.let("auto", "from", pointer), inside.empty() ? inside : code_.let("bool", "inside", inside)};
  }

  std::string padded_value(NodeId id, const Index& index, const PerAxis<bool>& padded) {
    const Node& node = graph_[id];
    if (const auto* source = node.as<Source>())
      return load(kernel_.read(source->tensor), (*kernel_.site.buffers)[source->tensor].element, node.shape,
                  source->strides, index, padded);
    std::string inside;
    for (const Axis axis : kAxes)
      if (padded[axis]) inside = both(inside, index[axis].within(node.shape[axis]));
    return inside.empty() ? value(id, index) : number(fmt::format("zero_unless({}, {})", inside, value(id, index)));
  }

 private:
  std::string number(const std::string& value) { return code_.let("float", "v", value); }

  std::string compute(NodeId id, const Index& index, const InRegisters& in_registers) {
    const Node& node = graph_[id];
    if (const auto table = kernel_.tables.find(id); table != kernel_.tables.end())
      return load(fmt::format("table({})", table->second), Element::Float32, node.shape, {0, 1, 0, 0, 0}, index, {},
                  "table_element");
    if (const auto& tile = kernel_.in_shared; tile && tile->id == id) {
      Index within;
      for (const Axis axis : kAxes) within[axis] = (index[axis] + tile->origin[axis] * -1).named(code_, axis);
      return load(tile->pointer, tile->element, tile->extent, tile->strides, within);
    }
    if (const auto* source = node.as<Source>())
      return load(kernel_.read(source->tensor), (*kernel_.site.buffers)[source->tensor].element, node.shape,
                  source->strides, index);
    if (const auto* constant = node.as<Constant>()) return literal(constant->value);
    if (const auto* coordinate = node.as<Coordinate>())
      return number(fmt::format("float({})", index[coordinate->axis].text()));
    if (const auto* map = node.as<Map>()) {
      std::vector<std::string> operands;
      for (const NodeId operand : node.operands) {
        Index at = index;
        for (const Axis axis : kAxes) at[axis] = index[axis] / (node.shape[axis] / graph_[operand].shape[axis]);
        operands.push_back(value(operand, at, in_registers));
      }
      return number(call(map->op, operands));
    }
    if (const auto* view = node.as<View>()) {
      std::string inside;
      const Index at = viewed(node, index, inside);
      const std::string inner = value(node.operands[0], at);
      if (!inside.empty() && std::bit_cast<std::uint64_t>(view->fill) == 0)
        return number(fmt::format("zero_unless({}, {})", inside, inner));
      return inside.empty() ? inner : number(fmt::format("{} ? {} : {}", inside, inner, literal(view->fill)));
    }
    if (const auto* shuffle = node.as<Shuffle>()) {
      const Int f = shuffle->factor;
      return value(node.operands[0], {index[N], index[C] * (f * f) + index[H] % f * f + index[W] % f, index[D],
                                      index[H] / f, index[W] / f});
    }
    if (node.is<Patches>()) return value(node.operands[0], in_patch(node, index));
    if (node.is<Window>()) return gather(node, index);

    std::string choice;
    for_each_part(node, index, [&](NodeId part, const Index& at, const std::string& chosen) {
      choice += chosen.empty() ? value(part, at) : fmt::format("{} ? {} : ", chosen, value(part, at));
    });
    return number(choice);
  }

  /// The parts of a Concat, each with its own index and, but for the last, the test that picks it.
  void for_each_part(const Node& node, const Index& index, const auto& visit) {
    const Axis axis = node.as<Concat>()->axis;
    Int begin = 0;
    for (const NodeId part : node.operands) {
      const Int end = begin + graph_[part].shape[axis];
      Index at = index;
      at[axis] = index[axis] + Coord::constant(-begin);
      visit(part, at, end == node.shape[axis] ? "" : fmt::format("{} < {}", index[axis].text(), end));
      begin = end;
    }
  }

  Index in_patch(const Node& node, const Index& index) const {
    Dims patch = node.as<Patches>()->block;
    patch[C] = graph_[node.operands[0]].shape[C];
    const Dims radices = dense_strides(patch, graph_.signature.layout);
    Index at;
    for (const Axis axis : kAxes)
      at[axis] = (axis == C ? Coord{} : index[axis] * patch[axis]) + index[C] / radices[axis] % patch[axis];
    return at;
  }

  Index viewed(const Node& node, const Index& index, std::string& inside) {
    const View& view = *node.as<View>();
    Index at;
    for (const Axis axis : kAxes) {
      const auto [from, repeat, offset, scale] = view.axes[axis];
      const Int size = graph_[node.operands[0]].shape[axis];
      if (scale != 0) {
        const std::string scaled = fmt::format("int(float({}) * {})", index[from].text(), literal(scale));
        at[axis] = Coord::variable(fmt::format("clamp({}, 0, {})", scaled, size - 1), {0, size - 1});
        continue;
      }
      Coord& coord = at[axis] = (index[from] / repeat).named(code_, axis) + Coord::constant(offset);
      if (offset >= 0 && (node.shape[from] - 1) / repeat + offset < size) continue;
      if (view.border == Border::Fill) inside = both(inside, coord.within(size));
      if (view.border == Border::Replicate) coord = clamped(coord, axis, size - 1);
      if (view.border == Border::Circular)
        coord = coord.low() >= 0 ? coord % size
                                 : Coord::variable(fmt::format("wrap({}, {})", coord.text(), size), {0, size - 1});
      if (view.border == Border::Reflect) {
        const Int lowest = std::min<Int>(0, 2 * size - 2 - coord.high());
        coord = Coord::variable(fmt::format("reflect({}, {})", coord.text(), size), {lowest, size - 1});
      }
    }
    return at;
  }

  Coord clamped(const Coord& coord, Axis axis, Int last) {
    if (last == 0) return {};
    if (coord.low() >= 0 && coord.high() <= last) return coord;
    const std::string text = coord.low() >= 0 ? fmt::format("min({}, {})", coord.text(), last)
                                              : fmt::format("clamp({}, 0, {})", coord.text(), last);
    return Coord::variable(text, {0, last}).named(code_, axis);
  }

  /// Loads the widest aligned vector that the thread has use for, and picks the element from it.
  std::string load(const std::string& buffer, Element element, const Dims& shape, const Dims& strides, Index index,
                   const PerAxis<bool>& padded = {}, std::string_view picker = "element") {
    const Axis fast = axes_by_stride(shape, strides)[0];
    const Coord wanted = index[fast];
    Int width = is_number(element) && strides[fast] == 1 ? 16 / size_of(element) : 1;
    const auto fits = [&] {
      const bool rows_align =
          std::ranges::all_of(kAxes, [&](Axis a) { return a == fast || shape[a] == 1 || strides[a] % width == 0; });
      return width <= wanted.run && wanted.alignment % width == 0 && shape[fast] % width == 0 && rows_align;
    };
    while (width > 1 && !fits()) width /= 2;
    if (width > 1) {
      const Range range{floor_div(wanted.offset_range.low, width) * width,
                        floor_div(wanted.offset_range.high, width) * width};
      index[fast] = Coord::variable(wanted.base, wanted.base_range) +
                    Coord::unrolled(fmt::format("({} & -{})", grouped(wanted.offset), width), range);
    }
    std::string inside;
    for (const Axis axis : kAxes) {
      if (padded[axis]) inside = both(inside, index[axis].within(shape[axis]));
      index[axis] = clamped(index[axis], axis, shape[axis] - (axis == fast ? width : 1));
    }

    const std::string pointer = pointer_to(buffer, index, shape, strides);
    if (width > 1 || !inside.empty())
      return number(fmt::format("{}<{}>({}, {}{})", picker, width, pointer,
                                width > 1 ? fmt::format("{} & {}", grouped(or_zero(wanted.offset)), width - 1) : "0",
                                inside.empty() ? "" : ", " + inside));
    const std::string loaded = "*" + grouped(pointer);
    if (!is_number(element)) return code_.let(type_name(element), "state", loaded);
    return number(element == Element::Float32 ? loaded : "widen(" + loaded + ")");
  }

  std::string gather(const Node& node, const Index& index) {
    const Window& window = *node.as<Window>();
    const std::string result = code_.fresh_name("window");
    Int taps = 1, terms = 1;
    for (const Axis axis : kAxes) {
      const WindowAxis& a = window.axes[axis];
      const Int count = a.kind == WindowAxis::Kind::Sliding ? a.size : 2;
      taps *= count;
      terms *=
          a.kind == WindowAxis::Kind::Adaptive ? graph_[node.operands[0]].shape[axis] / node.shape[axis] + 1 : count;
    }
    const bool sums = window.reducer == Reducer::Sum, wide = sums && terms > kLongestFloatSum;
    code_.line("{} {} = {};", wide ? "double" : "float", result, sums ? "0" : "Max::none()");

    Taps at{.index = index};
    std::vector<Code::Block> loops;
    for (const Axis axis : kAxes)
      if (window.axes[axis] != WindowAxis{})
        loop_over_taps(node, axis, result + letter(axis), taps <= kMostUnrolledTaps, at, loops);
    const std::string term = value(node.operands[0], at.index) + at.weight;
    code_.line("{0} = {1} ? {2} : {0};", result, or_true(at.inside),
               sums ? fmt::format("{} + {}", result, term) : fmt::format("maximum({}, {})", result, term));
    while (!loops.empty()) loops.pop_back();
    return wide ? number(fmt::format("float({})", result)) : result;
  }

  struct Taps {
    Index index;
    std::string inside, weight;
  };

  void loop_over_taps(const Node& node, Axis axis, const std::string& tap, bool unrolled, Taps& at,
                      std::vector<Code::Block>& loops) {
    const WindowAxis& a = node.as<Window>()->axes[axis];
    const Int from = graph_[node.operands[0]].shape[axis], to = node.shape[axis];
    Coord& coord = at.index[axis];
    if (a.kind == WindowAxis::Kind::Sliding) {
      loops.push_back(code_.loop(tap, a.size, unrolled));
      const Coord nth = unrolled ? Coord::unrolled(tap, {0, a.size - 1}) : Coord::variable(tap, {0, a.size - 1});
      coord = coord * a.stride + nth * a.dilation + Coord::constant(a.offset);
      at.inside = both(at.inside, coord.within(from));
      return;
    }
    const std::string output = grouped(clamped(coord, axis, to - 1).text());
    if (a.kind == WindowAxis::Kind::Adaptive) {
      const std::string begin = code_.let("int", "begin", fmt::format("{} * {}LL / {}", output, from, to));
      const std::string end =
          code_.let("int", "end", fmt::format("(({} + 1) * {}LL + {}) / {}", output, from, to - 1, to));
      at.weight += " * " + number(fmt::format("reciprocal(float({} - {}))", end, begin));
      loops.push_back(code_.open(fmt::format("for (int {0} = {1}; {0} < {2}; ++{0})", tap, begin, end)));
      coord = Coord::variable(tap, {0, from - 1});
      return;
    }
    const std::string place = code_.let(
        "long long", "place", fmt::format("max({}, 0LL)", plus(fmt::format("{} * {}LL", output, a.stride), a.offset)));
    const std::string fraction =
        number(fmt::format("float({} % {}) * {}", place, a.size, literal(1 / static_cast<double>(a.size))));
    loops.push_back(code_.loop(tap, 2));
    at.weight += " * " + number(fmt::format("{0} == 0 ? 1 - {1} : {1}", tap, fraction));
    coord = Coord::variable(fmt::format("min(int({} / {}) + {}, {})", place, a.size, tap, from - 1), {0, from - 1});
  }

  KernelWriter& kernel_;
  Code& code_;
  const Graph& graph_;
};

}  // namespace

const std::string& KernelWriter::read(int buffer) {
  buffers.emplace(buffer, false);
  return (*site.buffers)[buffer].name;
}

const std::string& KernelWriter::write(int buffer) {
  buffers[buffer] = true;
  return (*site.buffers)[buffer].name;
}

std::string evaluate(KernelWriter& kernel, NodeId id, const Index& index, const InRegisters& in_registers) {
  return Evaluator(kernel).value(id, index, in_registers);
}

std::string evaluate_padded(KernelWriter& kernel, NodeId id, const Index& index, const PerAxis<bool>& padded) {
  return Evaluator(kernel).padded_value(id, index, padded);
}

Address address_of(KernelWriter& kernel, NodeId id, const Index& index) { return Evaluator(kernel).address(id, index); }

std::string offset_of(const Index& index, const Dims& shape, const Dims& strides) {
  return sum_of_terms(index, shape, strides, &Coord::text);
}

std::string pointer_to(const std::string& buffer, const Index& index, const Dims& shape, const Dims& strides) {
  return plus(plus(buffer, grouped(sum_of_terms(index, shape, strides, &Coord::base))),
              grouped(sum_of_terms(index, shape, strides, &Coord::offset)));
}

std::string type_name(Element element) {
  return std::array{"float", "Half", "BFloat16", "Moments", "ExpSum"}.at(static_cast<std::size_t>(element));
}

}  // namespace convfuse
