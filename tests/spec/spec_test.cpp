#include "convfuse/spec.hpp"

#include <array>
#include <fstream>
#include <set>
#include <sstream>

#include "codegen/spec/op_table.hpp"
#include "tests/spec/spec_text.hpp"

using namespace convfuse;
using spec::Shape;

namespace {

const std::string kClean = R"(input: [2, 4, 8, 8]
dtype: float16
tensors:
  gain: [4, 1, 1]
  shift: []
ops:
  - conv: {out_channels: 4, kernel_size: 3, padding: same, bias: true}
  - leaky_relu: 0.5
  - conv: {out_channels: 4, kernel_size: 3, padding: same, bias: false}
  - group_norm: {num_groups: 2, eps: 0.001}
  - expr: x * gain + shift
  - max_pool: 2
  - relu
)";

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  REQUIRE(text.contains(from));
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

template <class Kind>
int count_of(const std::string& ops) {
  const Graph graph = parse_spec(with_ops(ops), "a.yaml");
  int count = 0;
  for (NodeId id = 0; id < graph.size(); ++id) count += graph[id].is<Kind>() ? 1 : 0;
  return count;
}

}  // namespace

TEST_CASE("a spec as people save and type it means the same as a clean one") {
  const std::vector<std::pair<std::string, std::string>> changes{
      {"input:", "\xef\xbb\xbfinput:"},
      {"\n", "\r\n"},
      {"\n", "  # caf\xc3\xa9\n\n"},
      {"input:", "---\nname: another\nInput:"},
      {"  - relu\n", "  - ReLU:\n---\n"},
      {"leaky_relu", "LeakyReLU"},
      {"float16", "Float16"},
      {"true", "True"},
      {"true", "yes"},
      {"false", "'FALSE'"},
      {"0.001", "1e-3"},
      {"0.001", "\"1.0E-03\""},
      {"0.5", "+.5"},
      {"kernel_size: 3", "kernel_size: ['3', 3.0]"},
      {"padding: same", "padding: 1"},
      {"max_pool: 2", "max_pool: {stride: None, kernel_size: 2, padding: null}"},
      {"  gain: [4, 1, 1]\n  shift: []\n", "  shift: []\n  gain: [4, 1, 1]\n"},
      {"gain", "g\xc3\xa4in"},
      {"x * gain + shift", ">\n      (gain*x)\n      + shift"},
  };
  for (const auto& change : changes) {
    CAPTURE(change.second);
    CHECK(meaning(replaced(kClean, change.first, change.second)) == meaning(kClean));
  }

  std::string utf16 = "\xff\xfe";
  for (const char c : kClean) utf16 += {c, '\0'};
  CHECK(meaning(utf16) == meaning(kClean));
}

TEST_CASE("anchors and merge keys") {
  CHECK(meaning(with_ops("conv: &c {out_channels: 4, kernel_size: 3}, conv: *c, conv: {<<: *c, kernel_size: 1}")) ==
        meaning(with_ops(repeated("conv: {out_channels: 4, kernel_size: 3}, ", 2) +
                         "conv: {out_channels: 4, kernel_size: 1}")));
}

TEST_CASE("any change of meaning changes the canonical text") {
  const std::vector<std::pair<std::string, std::string>> changes{
      {"[2,", "[3,"},          {"float16", "bfloat16"},
      {"same", "valid"},       {"ops:", "layout: channels_last\nops:"},
      {"true", "false"},       {"ops:", "math: fp32\nops:"},
      {"0.5", "0.5000001"},    {"0.001", "0.002"},
      {"[4, 1, 1]", "[8, 1]"}, {"groups: 2", "groups: 4"},
      {"max_pool", "avg_pool"}};
  std::set<std::string> seen{meaning(kClean)};
  for (const auto& change : changes) CHECK(seen.insert(meaning(replaced(kClean, change.first, change.second))).second);
}

TEST_CASE("a change that leaves every shape alone changes the canonical text too") {
  const std::vector<std::array<std::string, 3>> changes{
      {"conv: {out_channels: 4, kernel_size: 2, stride: 8, dilation: @}", "2", "3"},
      {"conv: {out_channels: 4, kernel_size: 2, stride: 16, padding: @}", "1", "2"},
      {"conv: {out_channels: 4, kernel_size: 2, stride: @}", "4", "5"},
      {"max_pool: {kernel_size: 2, stride: 8, dilation: @}", "2", "3"},
      {"max_pool: {kernel_size: @, stride: 16, padding: 1}", "2", "3"},
      {"max_pool: {kernel_size: 4, stride: 16, padding: @}", "1", "2"},
      {"max_pool: {kernel_size: 2, stride: @}", "4", "5"},
      {"pad: {widths: 1, value: @}", "1", "2"},
      {"pad: {widths: 1, mode: @}", "reflect", "circular"},
      {"slice: {@}", "start: 1, stop: 3", "start: 2, stop: 4"},
      {"upsample: {scale_factor: @}", "1.5", "1.6"},
      {"upsample: {size: 11, mode: bilinear, align_corners: @}", "true", "false"}};
  for (const auto& [op, one, other] : changes) {
    CAPTURE(op);
    CHECK(meaning(with_ops(replaced(op, "@", one))) != meaning(with_ops(replaced(op, "@", other))));
  }
}

TEST_CASE("tensors have PyTorch's names, shapes and strides") {
  const Spec spec = Spec::from_text(
      with_ops(
          "conv: {out_channels: 6, kernel_size: 3, name: stem.0}, save: raw, batch_norm: {training: true, affine: no},"
          "mean: [2, 3]") +
          "layout: channels_last\ntensors: {unused: [3, 5]}\noutputs: [raw]",
      "models/my net.yaml");
  CHECK(spec.name() == "my net");
  using Row = std::tuple<std::string, Role, Shape, Shape>;
  std::vector<Row> rows;
  for (const TensorInfo& info : spec.tensors()) rows.emplace_back(info.name, info.role, info.shape, info.strides);
  CHECK(rows == std::vector<Row>{{"input", Role::Input, {2, 4, 8, 8}, {256, 1, 32, 4}},
                                 {"unused", Role::Input, {3, 5}, {5, 1}},
                                 {"stem.0.weight", Role::Parameter, {6, 4, 3, 3}, {36, 1, 12, 4}},
                                 {"stem.0.bias", Role::Parameter, {6}, {1}},
                                 {"batch_norm.running_mean", Role::Updated, {6}, {1}},
                                 {"batch_norm.running_var", Role::Updated, {6}, {1}},
                                 {"output", Role::Output, {2, 6}, {6, 1}},
                                 {"raw", Role::Output, {2, 6, 6, 6}, {216, 1, 36, 6}}});
}

TEST_CASE("the user's names stay out of the nodes") {
  const Graph graph =
      parse_spec(with_ops("ReLU, conv: {out_channels: 1, kernel_size: 1, name: '*/ mine'}, mul: mine, relu") +
                     "tensors: {mine: []}",
                 "mine");
  std::set<std::string> labels;
  for (NodeId id = 0; id < graph.size(); ++id) labels.insert(graph[id].label);
  CHECK(labels == std::set<std::string>{"input", "relu", "conv", "mul", "relu_2"});
  CHECK_FALSE(canonical_text(graph).contains("mine"));
}

TEST_CASE("ops expand into the forms that the passes look for") {
  CHECK(count_of<Reduce>("max_pool: 3, avg_pool: 2") == 2);
  CHECK(count_of<Reduce>("adaptive_avg_pool: [4, 2]") == 1);
  CHECK(count_of<Window>("max_pool: {kernel_size: 3, ceil_mode: true}") == 1);
  CHECK(count_of<Coordinate>("avg_pool: {kernel_size: 3, stride: 1, padding: 1}") == 0);
  CHECK(count_of<Coordinate>("avg_pool: {kernel_size: 3, padding: 1, count_include_pad: false}") == 2);
  CHECK(count_of<View>("mean: 1, softmax: 1, max_pool: 2") == 0);
  CHECK(count_of<Map>("clamp: {min: 0}, mul: 1") == 1);
  CHECK(count_of<Map>("exp, load: input, expr: x * (1 / 3 + 2)") == 1);
}

TEST_CASE("a spec built in code is the spec in text") {
  SpecBuilder builder({2, 4, 8, 8});
  builder.dtype(DType::BFloat16)
      .layout(Layout::ChannelsLast)
      .allow_tf32(false)
      .name("a: \"b\"")
      .tensor("a #1", {4, 1, 1})
      .op("conv", {{"out_channels", 4}, {"kernel_size", {3, 1}}, {"bias", false}})
      .op("mul", "a #1")
      .op("save", "kept")
      .op("leaky_relu", 1e-7)
      .op("concat", {"x", "kept"})
      .op("pad", {{0, 1}, {0, 2}})
      .op("sum", {{"dims", std::vector{2, 3}}})
      .op("tanh")
      .output("kept");
  CHECK(builder.build().name() == "a: \"b\"");
  CHECK(canonical_text(builder.build().graph()) ==
        meaning(
            with_ops("conv: {out_channels: 4, kernel_size: [3, 1], bias: false}, mul: a, save: kept, leaky_relu: 1e-7,"
                     "concat: [x, kept], pad: [[0, 1], [0, 2]], sum: [2, 3], tanh") +
            "dtype: bfloat16\nlayout: channels_last\nmath: fp32\ntensors: {a: [4, 1, 1]}\noutputs: [kept]"));
  CHECK_THROWS_WITH_AS(builder.op("sigmiod").build(), doctest::Contains("did you mean 'sigmoid'?"), Error);
}

TEST_CASE("files") {
  int count = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(CONVFUSE_SOURCE_DIR "/specs"))
    if (file.path().extension() == ".yaml") {
      CHECK(Spec::from_file(file).name() == file.path().stem().string());
      ++count;
    }
  CHECK(count >= 87);

  const std::filesystem::path accented = "r\xc3\xa9seau de test.yaml";
  std::ofstream(accented) << kClean;
  CHECK(Spec::from_file(accented).name() == "r\xc3\xa9seau de test");
  std::filesystem::remove(accented);
  CHECK_THROWS_WITH_AS(Spec::from_file(accented), doctest::Contains("No such file"), Error);
  CHECK_THROWS_WITH_AS(Spec::from_file("."), doctest::Contains("Is a directory"), Error);
}

TEST_CASE("the manual and the schema name every op, argument and word") {
  std::ostringstream manual;
  manual << std::ifstream(CONVFUSE_SOURCE_DIR "/docs/spec-language.md").rdbuf();
  const std::string schema = spec_schema();
  const auto check_named = [&](std::string_view word) {
    CAPTURE(word);
    CHECK(manual.str().contains('`' + std::string(word) + '`'));
    CHECK(schema.contains('"' + std::string(word) + '"'));
  };
  std::vector<spec::Parameter> parameters = spec::spec_keys();
  for (const spec::OpRow& row : spec::op_table()) {
    check_named(row.name);
    parameters.append_range(row.parameters);
  }
  for (const spec::Parameter& parameter : parameters) {
    check_named(parameter.name);
    for (const std::string_view word : parameter.words) check_named(word);
  }
}
