// What PyTorch's recorded results do not reach: nodes that only rewrites make, and values that are not finite.
#include "runtime/reference/reference.hpp"

#include <doctest/doctest.h>

#include <cmath>

#include "codegen/spec/parse.hpp"
#include "runtime/reference/host_tensor.hpp"

using namespace convfuse;

namespace {

using Row = std::vector<float>;

constexpr Dims line(Int length) { return {1, 1, 1, 1, length}; }

/// A graph over rows of numbers.
class Sketch {
 public:
  Graph graph;

  NodeId input(const Row& row) { return graph.add(Source{add_tensor(row), kOnes}, line(std::ssize(row))); }

  Row run(NodeId node) {
    graph.results = {
        {node, add_tensor(Row(volume(graph[node].shape))), dense_strides(graph[node].shape, Layout::ChannelsFirst)}};
    std::vector<void*> tensors;
    for (Row& row : rows_) tensors.push_back(row.data());
    run_reference(graph, tensors);
    return rows_.back();
  }

 private:
  int add_tensor(const Row& row) {
    rows_.push_back(row);
    graph.signature.tensors.emplace_back();
    return static_cast<int>(rows_.size()) - 1;
  }

  std::vector<Row> rows_;
};

/// The output of a float32 spec without parameters, whose input is one row.
Row run_ops(const std::string& ops, Row input) {
  const Graph graph = parse_spec("input: [1, 1, " + std::to_string(input.size()) + "]\nops: [" + ops + "]", "row");
  Row output(graph.signature.tensors.back().elements());
  run_reference(graph, std::array<void*, 2>{input.data(), output.data()});
  return output;
}

}  // namespace

TEST_CASE("windows may step backwards") {
  Sketch s;
  Window window;
  window.axes[W] = {.size = 2, .stride = -1, .dilation = -2, .offset = 3};
  CHECK(s.run(s.graph.add(window, line(4), {s.input({1, 10, 100, 1000})})) == Row{1010, 101, 10, 1});
}

TEST_CASE("a conv's padding may be negative") {
  Sketch s;
  const std::vector operands{s.input({1, 2, 3, 4}), s.input({1, 10})};
  Conv conv;
  conv.axes[W] = {.stride = 2, .padding = -1};
  CHECK(s.run(s.graph.add(conv, line(2), operands)) == Row{32, 4});
  conv.transposed = true;
  CHECK(s.run(s.graph.add(conv, line(5), operands)) == Row{0, 1, 10, 2, 20});
}

TEST_CASE("a concat joins along any axis, and a map repeats its smaller operand") {
  Sketch s;
  const NodeId a = s.input({1, 2}), b = s.input({3, 4});
  const NodeId joined = s.graph.add(Concat{W}, line(4), {b, a});
  CHECK(s.run(joined) == Row{3, 4, 1, 2});
  CHECK(s.run(s.graph.map(Op::Mul, {joined, a})) == Row{3, 4, 2, 4});
  CHECK(s.run(s.graph.add(Concat{N}, {2, 1, 1, 1, 2}, {a, b})) == Row{1, 2, 3, 4});
}

TEST_CASE("ragged partial states merge into the whole's") {
  Sketch s;
  const auto merged = [&](Reducer reducer, const Row& row, Op field) {
    const NodeId partials = s.graph.add(Reduce{reducer, line(2)}, line(3), {s.input(row)});
    return s.run(s.graph.map(field, {s.graph.reduce(reducer, partials, line(3))}))[0];
  };
  CHECK(merged(Reducer::Moments, {1, 2, 3, 4, 10}, Op::MeanOf) == 4);
  CHECK(merged(Reducer::Moments, {1, 2, 3, 4, 10}, Op::VarianceOf) == 10);
  const Row far{-INFINITY, -INFINITY, -1000, -1001, -1000};
  CHECK(merged(Reducer::ExpSum, far, Op::PeakOf) == -1000);
  CHECK(merged(Reducer::ExpSum, far, Op::TotalOf) == doctest::Approx(2 + std::exp(-1)));
}

TEST_CASE("NaN and infinity go where PyTorch puts them") {
  CHECK(std::isnan(run_ops("relu, clamp: {max: 6}, max_pool: 3", {1, NAN, 2})[0]));
  CHECK(std::isnan(run_ops("min: 2", {1, NAN, -2})[0]));
  CHECK(run_ops("max_pool: {kernel_size: 3, padding: 1}", {-INFINITY, -INFINITY}) == Row{-INFINITY});
  CHECK(run_ops("softmax: 2", {-INFINITY, 3e38F}) == Row{0, 1});
  CHECK(std::isnan(run_ops("softmax: 2", {1, INFINITY})[0]));
  CHECK(std::isnan(run_ops("log_softmax: 2", {1, INFINITY})[0]));
  CHECK(run_ops("logsumexp: 2", {1, INFINITY}) == Row{INFINITY});
  CHECK(run_ops("logsumexp: 2", {-INFINITY, -INFINITY}) == Row{-INFINITY});
}

TEST_CASE("an average's divisor is exact beyond the positions that float32 can hold") {
  const Graph graph = parse_spec(
      "input: [1, 1, 1]\nops: [upsample: 16777217, avg_pool: {kernel_size: 4, stride: 8388608, ceil_mode: true}]",
      "long");
  float input = 3;
  Row output(3);
  run_reference(graph, std::array<void*, 2>{&input, output.data()}, Rounding::Allowed);
  CHECK(output == Row{3, 3, 3});
}

TEST_CASE("the allowed rounding is PyTorch's: float32 sums, and a conv's result once, with its bias") {
  const auto result = [](const std::string& header, const Row& input, float bias, Rounding rounding) {
    const Graph graph =
        parse_spec(header + "\ninput: [1, 1, 3]\nops: [conv: {out_channels: 1, kernel_size: 3}, sub: 256]", "spec");
    HostTensors tensors = random_tensors(graph);
    for (int i = 0; i < 3; ++i) tensors[0].set(i, input[i]), tensors[1].set(i, 1);
    tensors[2].set(0, bias);
    run_reference(graph, pointers(tensors), rounding);
    return tensors.back().get(0);
  };
  CHECK(result("math: fp32", {0x1p24F, 1, -0x1p24F}, 256, Rounding::None) == 1);
  CHECK(result("math: fp32", {0x1p24F, 1, -0x1p24F}, 256, Rounding::Allowed) == 0);
  CHECK(result("dtype: bfloat16", {0.5, 0, 0}, 256, Rounding::None) == 0.5);
  CHECK(result("dtype: bfloat16", {0.5, 0, 0}, 256, Rounding::Allowed) == 0);
  CHECK(result("dtype: bfloat16", {256, 0.5, 0}, 0.75, Rounding::Allowed) == 2);
}

TEST_CASE("half formats round to nearest even, and every value survives a round trip") {
  int changed = 0;
  for (std::uint32_t i = 0; i <= 0xffff; ++i) {
    const auto bits = static_cast<std::uint16_t>(i);
    if (!std::isnan(from_float16(bits)) && to_float16(from_float16(bits)) != bits) ++changed;
    if (!std::isnan(from_bfloat16(bits)) && to_bfloat16(from_bfloat16(bits)) != bits) ++changed;
  }
  CHECK(changed == 0);
  const auto half = [](float value) { return round_to(DType::Float16, value); };
  CHECK(to_float16(-1.5F) == 0xbe00);
  CHECK(Row{half(2049), half(2051), half(65519), half(65520)} == Row{2048, 2052, 65504, INFINITY});
  CHECK(Row{half(0x1p-25F), half(0x3p-25F)} == Row{0, 0x1p-23F});
  CHECK(std::isnan(half(NAN)));
  CHECK(round_to(DType::BFloat16, 259) == 260);
  CHECK(round_to_tf32(2049) == 2050);
}

TEST_CASE("random tensors follow the seed, and keep a conv's output near 1") {
  const Graph graph =
      parse_spec("input: [1, 64, 256]\nops: [conv: {out_channels: 64, kernel_size: 4}, batch_norm]", "r");
  const HostTensors tensors = random_tensors(graph, 1);
  CHECK(tensors[0].get(777) == random_tensors(graph, 1)[0].get(777));
  CHECK(tensors[0].get(777) != random_tensors(graph, 2)[0].get(777));
  double squares = 0;
  for (Int i = 0; i < tensors[1].info().elements(); ++i) squares += std::pow(tensors[1].get(i), 2);
  CHECK(squares / 64 == doctest::Approx(1).epsilon(0.03));
  REQUIRE(tensors[4].info().name == "batch_norm.running_var");
  for (Int i = 0; i < 64; ++i) CHECK(tensors[4].get(i) >= 0.5);
  CHECK(std::isnan(tensors.back().get(0)));
}

TEST_CASE("a check passes the allowed rounding and nothing more") {
  const std::string text = "input: [2, 16, 64]\nops: [conv: {out_channels: 8, kernel_size: 3}]\n";
  const Graph graph = parse_spec(text, "tf32");
  HostTensors tensors = random_tensors(graph);
  const Expected expected(graph, tensors), strict(parse_spec(text + "math: fp32", "fp32"), tensors);
  CHECK_FALSE(expected.check(tensors).ok());  // nothing is written yet

  run_reference(graph, pointers(tensors), Rounding::Allowed);
  CHECK(expected.check(tensors).ok());
  CHECK_FALSE(strict.check(tensors).ok());

  for (const double wrong : {tensors.back().get(5) + 0.05, double{INFINITY}, double{NAN}}) {
    tensors.back().set(5, wrong);
    CHECK_FALSE(expected.check(tensors).ok());
    CHECK(expected.check(tensors).tensor == "output");
  }
}
