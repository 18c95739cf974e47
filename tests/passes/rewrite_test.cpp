// Each rewrite keeps a graph's results, over random sizes and with signed weights, scales and biases.
#include "codegen/passes/rewrite.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "codegen/spec/parse.hpp"
#include "runtime/reference/host_tensor.hpp"
#include "runtime/reference/reference.hpp"

namespace convfuse {
namespace {

/// Replaces each "<a|b|c>" with one of its choices.
std::string draw(std::string text, std::mt19937& random) {
  for (std::size_t open = 0; (open = text.rfind('<')) != std::string::npos;) {
    const std::size_t close = text.find('>', open);
    std::vector<std::string> choices(1);
    for (const char letter : text.substr(open + 1, close - open - 1))
      letter == '|' ? void(choices.emplace_back()) : choices.back().push_back(letter);
    text.replace(open, close - open + 1, choices[random() % choices.size()]);
  }
  return text;
}

constexpr int kDraws = 24;

/// Checks the results of many specs that fit the pattern, and returns the share in which a rewrite says `words`.
double share_rewritten(const std::string& ops, const std::string& words, const std::string& math = "fp32") {
  const std::string pattern = "math: " + math +
                              "\ninput: [2, 4, <16|17|21>, <15|16|24>]\n"
                              "tensors: {a: [4, 1, 1], b: [2, 4, 1, 1], s: []}\nops: [" +
                              ops + "]";
  std::mt19937 random(1);  // NOLINT(cert-msc*): the same specs on every run
  int rewritten = 0;
  for (int seed = 0; seed < kDraws; ++seed) {
    const std::string yaml = draw(pattern, random);
    CAPTURE(yaml);
    const Graph graph = parse_spec(yaml, "spec");
    const Rewritten result = rewrite(graph);
    const bool says = std::ranges::any_of(result.applied, [&](const auto& line) { return line.contains(words); });
    rewritten += (words.empty() ? canonical_text(result.graph) != canonical_text(graph) : says) ? 1 : 0;

    HostTensors tensors = random_tensors(graph, seed);
    const Expected expected(graph, tensors);
    run_reference(result.graph, pointers(tensors));
    CHECK(expected.check(tensors).excess() <= 1);
  }
  return static_cast<double>(rewritten) / kDraws;
}

const std::string kConv =
    "conv: {out_channels: 4, kernel_size: [<1|2|3>, <1|3|4>], stride: [<1|1|2>, <1|1|2>], padding: [<0|1|3>, <0|1|2>], "
    "groups: <1|1|2|4>}";
const std::string kTransposed =
    "conv_transpose: {out_channels: 4, kernel_size: [<2|3|4>, <3|5>], stride: 2, padding: [<0|1|2>, <0|1>], "
    "output_padding: [<0|1>, <0|1>]}";
const std::string kAffine = "<mul: a|mul: b|mul: -0.5|add: a|sub: b|add: 3|div: -4|mul: s>";
const std::string kMaximum =
    "<max_pool: <2|3>|max_pool: {kernel_size: 3, stride: 2, padding: 1, ceil_mode: <true|false>}|max: 3|min: [2, 3]>";

TEST_CASE("a spelled-out activation becomes the op") {
  const std::string start = kAffine + ", mul: <1|30>, save: y, ";
  CHECK(share_rewritten(start + "<expr: tanh(softplus(x)) * x|softplus, tanh, mul: y>", "computed as mish") == 1);
  CHECK(share_rewritten(start + "hardsigmoid, mul: y", "computed as hardswish") == 1);
  CHECK(share_rewritten(start + "<neg, softplus, tanh|softplus|tanh, softplus>, mul: y", "computed as") == 0);
}

TEST_CASE("affine maps merge") {
  CHECK(share_rewritten(kConv + ", " + kAffine + ", " + kAffine + ", " + kAffine, "merged with the affine") == 1);
  CHECK(share_rewritten("tanh, " + kAffine + ", batch_norm, " + kAffine, "merged with the affine") > 0.5);
}

TEST_CASE("a shift does not pass through a conv's padding") {
  CHECK(share_rewritten("add: a, mul: a, " + kConv, "conv: ") == 0);
}

TEST_CASE("an average goes before an affine map, whose shift its padding rescales") {
  const std::string average =
      "<avg_pool: <2|3>|avg_pool: {kernel_size: 3, stride: <1|2>, padding: 1, ceil_mode: <true|false>, "
      "count_include_pad: <true|false>}|adaptive_avg_pool: <3|5>|global_avg_pool|sum: 2>";
  CHECK(share_rewritten("tanh, " + kAffine + ", " + average, "taken before") == 1);
  CHECK(share_rewritten("tanh, batch_norm: {training: true}, " + average, "taken before batch_norm") == 1);
  CHECK(share_rewritten("tanh, group_norm: 2, " + average, "taken before group_norm") == 1);
  CHECK(share_rewritten("tanh, mul: a, mean: [1, 2, 3]", "taken before mul") == 1);
}

TEST_CASE("an average stays after a map that varies within its window") {
  CHECK(share_rewritten("layer_norm: 3, avg_pool: 2", "taken before") == 0);
  CHECK(share_rewritten("mul: a, sum: 1", "taken before") == 0);
}

TEST_CASE("a norm's deviations cancel in a sum over its whole blocks") {
  const std::string start = kAffine + ", tanh, ";
  CHECK(share_rewritten(start + "batch_norm: {training: true}, sum: [0, 2, 3]", "cancels") == 1);
  CHECK(share_rewritten(start + "instance_norm, add: a, <global_avg_pool|sum: [1, 2, 3]>", "cancels") == 1);
  CHECK(share_rewritten(start + "group_norm: {num_groups: 2, affine: false}, sum: [1, 2, 3], add: 1", "cancels") == 1);
  CHECK(share_rewritten(start + "<batch_norm: {training: true}|group_norm: 2>, global_avg_pool", "cancels") == 0);
  CHECK(share_rewritten(start + "layer_norm: 3, sum: 3", "cancels") == 0);
}

TEST_CASE("pools in a row merge") {
  CHECK(share_rewritten("avg_pool: <2|3>, avg_pool: <2|3>", "merged with avg_pool") == 1);
  CHECK(share_rewritten("max_pool: <2|3>, max_pool: <2|3>", "merged with max_pool") == 1);
}

TEST_CASE("an average pool folds into a conv's weights") {
  CHECK(share_rewritten(kConv + ", " + kAffine + ", avg_pool: <2|3>", "folded into the weights") > 0.5);
  CHECK(share_rewritten(kTransposed + ", " + kAffine + ", avg_pool: <2|4>", "folded into the weights") == 1);
  CHECK(share_rewritten(kTransposed + ", batch_norm, avg_pool: 2, avg_pool: 2", "folded into the weights") == 1);
  CHECK(share_rewritten(kTransposed + ", batch_norm: {training: true}, avg_pool: 2", "folded into the weights") == 0);
}

TEST_CASE("a sum over space folds into a conv's input") {
  const std::string sum = ", <global_avg_pool|mean: 2|sum: 3|mean: [1, 2, 3]>";
  CHECK(share_rewritten(kConv + ", " + kAffine + sum, "folded into the input") > 0.5);
  CHECK(share_rewritten(kTransposed + ", " + kAffine + sum, "folded into the input") == 1);
  CHECK(share_rewritten("<conv|conv_transpose>: {out_channels: 6, kernel_size: <2|3>, dilation: 2, stride: <1|2|3>, "
                        "padding: <0|3|6>, groups: <1|2>}" +
                            sum,
                        "folded into the input") > 0.5);
}

TEST_CASE("a maximum goes before a monotone map of either sign") {
  CHECK(share_rewritten(kAffine + ", <tanh|relu|sigmoid|elu|leaky_relu|neg, exp>, " + kMaximum, "taken before") == 1);
  CHECK(share_rewritten("mul: a, mul: b, tanh, " + kMaximum, "taken before mul") == 1);
  CHECK(share_rewritten(kConv + ", batch_norm: {training: <true|false>}, tanh, " + kMaximum,
                        "taken before batch_norm") == 1);
  CHECK(share_rewritten("group_norm: 2, " + kMaximum, "taken before group_norm") == 1);
}

TEST_CASE("a maximum stays after a map that dips") {
  CHECK(share_rewritten("<hardswish|gelu|mish|silu|abs|sin|leaky_relu: -1|elu: -1>, " + kMaximum, "taken before") == 0);
}

TEST_CASE("zero padding and nearest upsampling fold into a conv's taps") {
  CHECK(share_rewritten("pad: [[<0|1|4>, <1|2>], [<0|3>, <0|1>]], " + kConv, "folded into the taps") == 1);
  CHECK(share_rewritten("upsample: [<1|2|3>, <2|4>], conv: {out_channels: 3, kernel_size: <1|2|3>, padding: <0|1|3>}",
                        "folded into the taps") == 1);
  CHECK(share_rewritten("pad: {widths: 1, <value: 1|mode: reflect>}, " + kConv, "folded into the taps") == 0);
}

TEST_CASE("a fold moves no rounding to where a norm would magnify it") {
  const std::string upsampled = "upsample: 2, conv: {out_channels: 4, kernel_size: 3, padding: <0|1>}, ";
  const std::string averaged = kTransposed + ", mean: {dims: 2, keepdim: true}, ";
  const std::string centred =
      "<instance_norm|batch_norm: {training: true}|softmax: 3|save: y, avg_pool: {kernel_size: [1, 3], stride: 1, "
      "padding: [0, 1]}, sub: y>";
  const std::string uncentred =
      "<batch_norm|softmax: 1|layer_norm: 1|conv: {out_channels: 2, kernel_size: 1}, instance_norm>";
  for (const std::string& start : {upsampled, averaged}) {
    CHECK(share_rewritten(start + centred, "folded into", "tf32") == 0);
    CHECK(share_rewritten(start + uncentred, "folded into", "tf32") == 1);
  }
  CHECK(share_rewritten(upsampled + centred, "folded into", "fp32") == 1);
  CHECK(share_rewritten(averaged + centred, "folded into", "fp32") == 0);
}

TEST_CASE("a pixel shuffle folds into the phases of the conv before it") {
  const std::string conv = "conv: {out_channels: 36, kernel_size: [<1|2|3>, <1|3|4>], padding: [<0|1|3>, <0|2>]";
  CHECK(share_rewritten(conv + "}, <relu|batch_norm|mul: s>, pixel_shuffle: <2|3>", "folded into the phases") == 1);
  CHECK(share_rewritten(conv + ", <stride|groups>: 2}, pixel_shuffle: 2", "folded into the phases") == 0);
}

TEST_CASE("a patch embedding becomes a 1x1 conv") {
  const std::string conv = "conv: {out_channels: 9, kernel_size: &k [<3|4|7>, <3|5|8>], stride: *k";
  CHECK(share_rewritten(conv + "}", "each patch") == 1);
  CHECK(share_rewritten(conv + ", <padding: 1|dilation: 2>}", "each patch") == 0);
}

TEST_CASE("a small stencil is computed where a depthwise conv reads it") {
  const std::string mode = "padding_mode: <zeros|reflect|circular>}";
  const std::string across =
      "conv: {out_channels: 4, groups: 4, kernel_size: [1, <2|3|7>], dilation: <1|2>, padding: <0|1|3>, " + mode;
  const std::string down = ", <relu|mul: a>, conv: {out_channels: <4|8>, groups: 4, stride: <1|2>, padding: <0|2>, ";
  CHECK(share_rewritten(across + down + "kernel_size: [<3|5>, 1], " + mode, "computed where") > 0.5);
  CHECK(share_rewritten(across + down + "kernel_size: 3, " + mode, "computed where") == 0);
  CHECK(share_rewritten("conv: {out_channels: 1, kernel_size: 1}, conv: {out_channels: 2, kernel_size: 3}",
                        "computed where") == 1);
}

TEST_CASE("groups of many inputs and few outputs are widened") {
  const std::string conv =
      "<conv|conv_transpose>: {out_channels: <2|4|6|24>, groups: 2, kernel_size: 2, stride: <1|2>}";
  const std::string wide = "conv: {out_channels: 32, kernel_size: 1}, ";
  CHECK(share_rewritten(wide + conv, "repeats its filters", "tf32") == 1);
  CHECK(share_rewritten(wide + conv, "repeats its filters") == 0);
  CHECK(share_rewritten(conv, "repeats its filters", "tf32") == 0);
  CHECK(share_rewritten(wide + "conv: {out_channels: 254, groups: 2, kernel_size: 1}", "repeats", "tf32") == 0);
}

TEST_CASE("a small softmax takes its maximum first") {
  CHECK(share_rewritten("mul: <1|-1e4>, <softmax|log_softmax|logsumexp>: <1|3|[1, 2]>", "") == 1);
}

}  // namespace
}  // namespace convfuse
