#include "tests/twin/random_spec.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "codegen/spec/parse.hpp"
#include "convfuse/error.hpp"
#include "tests/twin/shrink.hpp"

namespace convfuse::twin {
namespace {

using fmt::format;
using Shape = std::vector<Int>;

constexpr Int kMostWork = 30'000'000;
constexpr std::array kSizes{1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 15, 16, 17, 23, 24, 31, 32, 33, 37, 63, 64, 65};
constexpr std::array kLongSizes{97, 127, 128, 129, 255, 256, 257, 509, 1025};
constexpr std::array kChannels{1,  2,  3,  3,  4,  5,  7,  8,  8,  9,  12,  15, 16,
                               16, 17, 24, 32, 33, 48, 63, 64, 64, 65, 128, 136};

std::string list(const Shape& numbers) { return format("[{}]", fmt::join(numbers, ", ")); }

/// A spec so far.
struct Draft {
  std::string header;
  std::vector<std::string> tensors, outputs, ops;
  std::vector<std::pair<std::string, Shape>> saved;
  Shape shape;  // of x

  std::string yaml() const {
    std::string text = header;
    if (!tensors.empty()) text += format("tensors: {{{}}}\n", fmt::join(tensors, ", "));
    if (!outputs.empty()) text += format("outputs: [{}]\n", fmt::join(outputs, ", "));
    return text + format("ops:\n  - {}\n", fmt::join(ops, "\n  - "));
  }
};

/// Each step guesses at some ops, and the parser says whether they are valid and what shape they leave.
class Generator {
 public:
  explicit Generator(std::uint64_t seed) : random_(seed) {}

  std::string generate() {
    using Step = void (Generator::*)();
    constexpr std::array<Step, 16> kSteps{
        &Generator::conv,    &Generator::conv,       &Generator::activation, &Generator::activation,
        &Generator::formula, &Generator::arithmetic, &Generator::arithmetic, &Generator::pool,
        &Generator::pool,    &Generator::reduction,  &Generator::softmax,    &Generator::norm,
        &Generator::norm,    &Generator::view,       &Generator::save,       &Generator::join};
    do start();
    while (!attempt(one_in(3) ? pick(kSteps) : &Generator::conv));
    for (Int steps = between(0, 7), attempts = 0; steps > 0 && attempts < 40; ++attempts)
      steps -= attempt(pick(kSteps)) ? 1 : 0;
    return draft_.yaml();
  }

 private:
  Int between(Int low, Int high) { return low + static_cast<Int>(random_() % (high - low + 1)); }
  bool one_in(Int count) { return between(1, count) == 1; }
  const char* flag() { return one_in(2) ? "true" : "false"; }
  template <class Options>
  typename Options::value_type pick(const Options& options) {
    return options.begin()[between(0, std::ssize(options) - 1)];
  }
  template <class T>
  T pick(std::initializer_list<T> options) {
    return pick<std::initializer_list<T>>(options);
  }

  Int spatial_rank() const { return std::ssize(draft_.shape) - 2; }
  Int channels() const { return draft_.shape.at(1); }
  Int divisor_of(Int number) {
    Int divisor = between(1, number);
    while (number % divisor != 0) --divisor;
    return divisor;
  }
  /// One for each spatial dim; more often than not they are equal.
  Shape sizes(std::initializer_list<Int> options) {
    Shape all(std::max<Int>(spatial_rank(), 1), pick(options));
    if (one_in(3)) std::ranges::generate(all, [&] { return pick(options); });
    return all;
  }
  Shape below(Shape limits) {
    for (Int& limit : limits) limit = between(0, limit - 1);
    return limits;
  }
  /// Some dims, and the number of elements along them.
  std::pair<std::string, Int> dims() {
    const Int rank = std::ssize(draft_.shape), all = (1 << rank) - 1;
    const Int mask = pick<Int>({2, 2, all - 3, all - 3, all - 1, 1 << (rank - 1), between(1, all), between(1, all)});
    Shape chosen;
    Int count = 1;
    for (Int dim = 0; dim < rank; ++dim)
      if ((mask >> dim & 1) != 0) chosen.push_back(dim), count *= draft_.shape[dim];
    return {list(chosen), count};
  }
  void add(const std::string& op) { draft_.ops.push_back(op); }
  /// Keeps a later op from overflowing, or from magnifying an error.
  void add_after_clamp(const std::string& op) {
    add("clamp: {min: -2, max: 2.5}");
    add(op);
  }
  std::string tensor() {
    Shape shape = draft_.shape;
    const Int kept = pick<Int>({2, 2, 2, 0, -1, between(0, 31)});
    for (Int dim = 0; dim < std::ssize(shape); ++dim) shape[dim] = (kept >> dim & 1) != 0 ? shape[dim] : 1;
    while (!shape.empty() && shape[0] == 1 && one_in(2)) shape.erase(shape.begin());
    std::string name = format("t{}", draft_.tensors.size());
    draft_.tensors.push_back(format("{}: {}", name, list(shape)));
    return name;
  }

  void start() {
    draft_ = {.shape = {pick({1, 1, 2, 2, 3, 5, 17}), pick(kChannels)}};
    const Int rank = pick({1, 2, 2, 3});
    for (Int dim = 0; dim < rank; ++dim) draft_.shape.push_back(one_in(3 * rank) ? pick(kLongSizes) : pick(kSizes));
    draft_.saved.emplace_back("input", draft_.shape);
    draft_.header = format("input: {}\n", list(draft_.shape));
    draft_.header += pick({"", "", "math: fp32\n", "dtype: float16\n", "dtype: bfloat16\n"});
    if (one_in(3)) draft_.header += "layout: channels_last\n";
  }

  bool attempt(void (Generator::*step)()) {
    const Draft before = draft_;
    (this->*step)();
    try {
      const Graph graph = parse_spec(draft_.yaml(), "random");
      draft_.shape = std::ranges::find(graph.signature.tensors, "output", &TensorInfo::name)->shape;
      if (draft_.ops.size() > before.ops.size() && draft_.shape.size() >= 2 && twin_work(graph) <= kMostWork)
        return true;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a wrong guess
    }
    draft_ = before;
    return false;
  }

  void conv() {
    const Int groups = pick<Int>({1, 1, 1, 1, channels(), divisor_of(channels())});
    const Int outputs = one_in(4) ? channels() : groups > 1 ? groups * pick({1, 1, 2, 3, 8, 16}) : pick(kChannels);
    const bool transposed = one_in(4);
    const Shape kernel = sizes({1, 1, 2, 3, 3, 3, 4, 5, 7});
    const Shape stride = one_in(12)   ? kernel
                         : transposed ? sizes({1, 2, 2, 2, 3, 4})
                                      : sizes({1, 1, 1, 1, 1, 2, 2, 3, 4});
    std::string text = format("out_channels: {}, kernel_size: {}", outputs, list(kernel));
    if (groups > 1) text += format(", groups: {}", groups);
    if (one_in(4)) text += ", dilation: " + list(sizes({1, 2, 2, 3, 9}));
    if (one_in(4)) text += ", bias: false";
    if (!transposed && one_in(3)) {
      text += ", padding: same";
    } else {
      text += ", stride: " + list(stride);
      if (one_in(2)) text += ", padding: " + list(one_in(4) ? sizes({1, 2, 5}) : below(kernel));
    }
    if (transposed && one_in(2)) text += ", output_padding: " + list(below(stride));
    if (!transposed && one_in(6)) text += format(", padding_mode: {}", pick({"reflect", "replicate", "circular"}));
    add(format("{}: {{{}}}", transposed ? "conv_transpose" : "conv", text));
    if (!one_in(6)) return;
    if (one_in(2)) activation();
    add(format("conv: {{out_channels: {}, kernel_size: 1}}", pick(kChannels)));
  }

  void activation() {
    if (one_in(8)) return add_after_clamp(pick({"exp", "sin", "cos", "pow: 2", "pow: 3"}));
    add(pick({"relu",
              "relu",
              "relu6",
              "silu",
              "mish",
              "hardswish",
              "hardsigmoid",
              "sigmoid",
              "tanh",
              "softplus",
              "abs",
              "neg",
              "erf",
              "leaky_relu",
              "leaky_relu: -0.5",
              "elu",
              "elu: -2",
              "gelu",
              "gelu: tanh",
              "hardtanh",
              "clamp: {min: -0.5}",
              "clamp: {max: 0.25}"}));
  }

  void formula() {
    if (one_in(3)) return add(format("expr: where({} {} 0.25, x, -x / 2)", tensor(), pick({"<", "<=", ">", ">="})));
    if (one_in(3)) return add(format("expr: x / (abs({}) + 0.5)", tensor()));
    add(format("expr: {}", pick({"log(abs(x) + 1.5)", "sqrt(abs(x) + 0.5)", "rsqrt(abs(x) + 0.5)", "1 - x * sigmoid(x)",
                                 "(abs(x) + 0.5) ** -1.5", "where(x > 0, x, x / 4)", "2 / (1 + softplus(x))"})));
  }

  void arithmetic() {
    if (one_in(8)) return add(format("div: {}", pick({2.0, -3.0, 0.75})));
    const std::string operand = one_in(3) ? format("{}", pick({0.5, -0.75, 1.5, -1.0})) : tensor();
    add(format("{}: {}", pick({"add", "add", "sub", "mul", "mul", "mul", "minimum", "maximum"}), operand));
  }

  void pool() {
    if (one_in(8)) return add("global_avg_pool");
    if (one_in(8)) return add("adaptive_avg_pool: " + list(sizes({1, 2, 3, 5, 7})));
    const bool maximum = one_in(2);
    std::string text = "kernel_size: " + list(sizes({1, 2, 2, 2, 3, 3, 4, 5}));
    if (one_in(2)) {
      text += ", stride: " + list(sizes({1, 2, 2, 3}));
      text += ", padding: " + list(sizes({0, 1, 1, 2}));
      text += format(", ceil_mode: {}", flag());
      if (one_in(3)) text += maximum ? ", dilation: 2" : ", count_include_pad: false";
    }
    add(format("{}: {{{}}}", maximum ? "max_pool" : "avg_pool", text));
  }

  void reduction() {
    const std::string kind = pick({"sum", "mean", "max", "min", "logsumexp"});
    const auto [over, count] = dims();
    if (kind == "sum") add(format("mul: {:.2}", 1 / std::sqrt(static_cast<double>(count))));
    add(format("{}: {{dims: {}, keepdim: {}}}", kind, over, !one_in(4)));
  }

  void softmax() {
    const std::string over = dims().first;
    add(format("{}: {}", pick({"softmax", "softmax", "log_softmax"}), over));
  }

  void norm() {
    // After a pool or a mean, values may differ by little more than their rounding errors. A large eps hides that.
    const std::string rest =
        format("eps: {}, affine: {}", draft_.ops.size() <= 1 && one_in(2) ? 0.01 : 0.3, !one_in(3));
    switch (between(0, 5)) {
      case 0:
        return add(format("batch_norm: {{{}}}", rest));
      case 1:
        return add(format("batch_norm: {{training: true, momentum: 0.3, {}}}", rest));
      case 2:
        return add(format("group_norm: {{num_groups: {}, {}}}", divisor_of(channels()), rest));
      case 3:
        return add(format("instance_norm: {{{}}}", rest));
      default:
        const std::string over = dims().first;
        return add(format("{}: {{dims: {}, {}}}", pick({"layer_norm", "rms_norm"}), over, rest));
    }
  }

  void view() {
    switch (between(0, 6)) {
      case 0:
      case 1: {
        std::vector<std::string> widths;
        for (Int dim = 0; dim < spatial_rank(); ++dim) widths.push_back(list({between(-1, 3), between(-1, 3)}));
        return add(format(
            "pad: {{widths: [{}], {}}}", fmt::join(widths, ", "),
            pick({"value: 0", "value: 0", "value: -1.5", "mode: reflect", "mode: replicate", "mode: circular"})));
      }
      case 2:
        return add("upsample: " + list(sizes({1, 2, 2, 3})));
      case 3: {
        std::string text =
            one_in(2) ? "size: " + list(sizes({1, 5, 8, 19})) : pick({"scale_factor: 2", "scale_factor: 1.5"});
        constexpr std::array kModes{"linear", "linear", "bilinear", "trilinear"};
        if (!one_in(3)) text += format(", mode: {}, align_corners: {}", kModes.at(spatial_rank()), flag());
        return add(format("upsample: {{{}}}", text));
      }
      case 4:
        return add(format("pixel_shuffle: {}", channels() % 9 == 0 ? 3 : 2));
      default:
        const Int first = one_in(2) ? 0 : between(0, channels() - 1);
        return add(format("slice: {{start: {}, stop: {}}}", first, between(first + 1, channels())));
    }
  }

  void save() {
    const std::string name = format("v{}", draft_.saved.size());
    draft_.saved.emplace_back(name, draft_.shape);
    if (one_in(2)) draft_.outputs.push_back(name);
    add("save: " + name);
  }

  /// Brings back an earlier value: as a residual, beside x, or to start a second branch.
  void join() {
    const auto [name, shape] = pick(draft_.saved);
    if (one_in(4)) {
      save();
      add("load: " + name);
    } else if (shape == draft_.shape && !one_in(3)) {
      add(format("{}: {}", pick({"add", "add", "mul", "maximum"}), name));
    } else {
      add(one_in(2) ? format("concat: [x, {}]", name) : format("concat: [{}, x, x]", name));
    }
  }

  std::mt19937_64 random_;
  Draft draft_;
};

}  // namespace

std::string random_spec(std::uint64_t seed) { return Generator(seed).generate(); }

}  // namespace convfuse::twin
