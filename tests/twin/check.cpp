#include "tests/twin/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>

#include "runtime/compile/compile.hpp"
#include "tests/twin/twin.hpp"

namespace convfuse::twin {
namespace {

/// Such as "0-3 8 10-11".
std::string as_ranges(const std::set<Int>& numbers) {
  constexpr std::size_t kLongest = 80;
  std::string text;
  for (const Int number : numbers) {
    if (text.size() > kLongest) return text + " ...";
    if (!numbers.contains(number - 1))
      text += fmt::format(" {}", number);
    else if (!numbers.contains(number + 1))
      text += fmt::format("-{}", number);
  }
  return text;
}

/// The first elements that stand out, and for each dim the positions of all that do.
std::string locate_errors(const HostTensor& got, const HostTensor& want, double bound) {
  constexpr Int kListed = 6;
  const TensorInfo& info = want.info();
  double largest = 0;
  for (Int i = 0; i < info.elements(); ++i)
    if (std::isfinite(want.get(i))) largest = std::max(largest, std::abs(want.get(i)));

  std::string text;
  std::vector<std::set<Int>> positions(info.shape.size());
  Int wrong = 0;
  for (Int i = 0; i < info.elements(); ++i) {
    const double a = got.get(i), b = want.get(i);
    if (a == b || std::abs(a - b) <= bound * largest / 4 || (std::isnan(a) && std::isnan(b))) continue;
    std::vector<Int> index;
    for (std::size_t dim = 0; dim < info.shape.size(); ++dim) {
      index.push_back(info.shape[dim] == 1 ? 0 : i / info.strides[dim] % info.shape[dim]);
      positions[dim].insert(index.back());
    }
    if (++wrong <= kListed) text += fmt::format("\n  [{}] is {:.7g}, not {:.7g}", fmt::join(index, ", "), a, b);
  }
  text += fmt::format("\n  {} of {} elements stand out", wrong, info.elements());
  for (std::size_t dim = 0; dim < info.shape.size(); ++dim)
    text += fmt::format("\n  dim {} of size {}:{}", dim, info.shape[dim], as_ranges(positions[dim]));
  return text;
}

std::string describe(const Plan& plan) {
  std::string text = fmt::format("\n  --choose '{}'", to_text(plan.tuning));
  for (const std::string& rewrite : plan.rewrites) text += "\n  rewrite: " + rewrite;
  for (const Kernel& kernel : plan.kernels)
    text += fmt::format("\n  {} <<<{}, {}, {}>>> {} {}", kernel.name, kernel.blocks, kernel.threads,
                        kernel.shared_bytes, kernel.schedule, source_file(kernel));
  return text;
}

/// Normal numbers cancel nothing, and reach the end of no range.
double as_kind_of_data(double normal, std::uint64_t seed) {
  switch (seed % 11) {
    case 1:
      return std::round(180 + 12 * normal);  // pixels, which rounding leaves exact
    case 3:
      return std::round(200 + normal / 2);  // a faint image
    case 5:
      return 30 * normal;  // much more, and a clamp would leave too few rounding errors to compare
    case 7:
      return normal / 1000;  // lost beside any offset
    case 8:
      return normal > 2 ? 0.5 + 0x1p-8 : 0.5;  // nearly flat; quite flat, whole results would cancel to zero
    case 9:
      return std::max(normal - 1, 0.0);  // mostly zeros
    default:
      return normal;
  }
}

HostTensors varied_tensors(const Graph& graph, std::uint64_t seed) {
  HostTensors tensors = random_tensors(graph, seed);
  HostTensor& input = tensors.front();
  for (Int i = 700; i < input.info().elements(); i += i * 3) input.set(i, input.get(i) * 1e-11);
  for (Int i = 0; i < input.info().elements(); ++i) input.set(i, as_kind_of_data(input.get(i), seed));
  return tensors;
}

}  // namespace

Problem::Problem(const Graph& graph, std::uint64_t seed) : Problem(graph, varied_tensors(graph, seed)) {}

Problem::Problem(Graph graph, HostTensors inputs, double allowed_error)
    : graph_(std::move(graph)), inputs_(std::move(inputs)), expected_(graph_, inputs_), allowed_error_(allowed_error) {}

Verdict Problem::check(const Machine& machine, const LowerOptions& options) const {
  Plan plan;
  HostTensors got = inputs_;
  try {
    plan = lower(graph_, machine.target, options);
    Arena arena(plan, inputs_);
    machine.run(plan, arena);
    arena.copy_to(got);
  } catch (const GpuLost& loss) {
    throw GpuLost(loss.what() + describe(plan));
  } catch (const std::exception& failure) {
    return {false, failure.what() + describe(plan), plan.tuning};
  }

  const Comparison worst = expected_.check(got);
  std::string detail = fmt::format("{}: {:.2f} of the allowed error", worst.tensor, worst.excess());
  if (worst.ok() || worst.error <= allowed_error_)
    return {true, fmt::format("{}, {} kernels", detail, plan.kernels.size()), plan.tuning};
  for (std::size_t i = 0; i < got.size(); ++i)
    if (got[i].info().name == worst.tensor) detail += locate_errors(got[i], expected_.tensors()[i], worst.bound);
  return {false, detail + describe(plan), plan.tuning};
}

std::string to_text(const Tuning& tuning) {
  std::vector<std::string> sites;
  for (const auto& [site, choice] : tuning) sites.push_back(choice_text(site, choice));
  return fmt::format("{}", fmt::join(sites, " "));
}

Tuning parse_tuning(const std::string& text) {
  Tuning tuning;
  std::istringstream sites(text);
  for (std::string word; sites >> word;) {
    const std::size_t colon = word.rfind(':');
    if (colon == std::string::npos) throw Error(fmt::format("'{}' is not site:key=value,...", word));
    Choice& choice = tuning[word.substr(0, colon)];
    std::istringstream pairs(word.substr(colon + 1));
    for (std::string key; std::getline(pairs, key, '='); pairs.ignore())
      if (!(pairs >> choice[key])) throw Error(fmt::format("'{}' needs a number in '{}'", key, word));
  }
  return tuning;
}

}  // namespace convfuse::twin
