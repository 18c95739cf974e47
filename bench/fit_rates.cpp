// Fits the cost model to the logs of `convfuse tune --log`, and rewrites the numbers in codegen/schedule/rates.hpp.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <bit>
#include <cmath>
#include <fstream>
#include <list>
#include <nlohmann/json.hpp>
#include <regex>

#include "codegen/passes/partition.hpp"
#include "codegen/passes/rewrite.hpp"
#include "codegen/schedule/cost.hpp"
#include "convfuse/spec.hpp"
#include "runtime/reference/parallel.hpp"

namespace convfuse {
namespace {

using Numbers = std::array<double, sizeof(Rates) / sizeof(double)>;

/// Shorter kernels are mostly their launch.
constexpr double kShortestMs = 0.02;

/// The timed schedules for one piece of work.
struct Group {
  Site site;
  std::map<Knobs, std::pair<Schedule, double>> timed;
};

class Timings {
 public:
  std::map<std::string, Group> groups;

  void add(const nlohmann::json& trial, const Spec& spec, const Target& target) {
    const auto tuning = trial.at("tuning").get<Tuning>();
    std::map<std::string, double> site_ms;
    for (const auto& kernel : trial.at("kernels"))
      site_ms[kernel.at("site")] = std::max(site_ms[kernel.at("site")], kernel.at("ms").get<double>());

    partition(rewrite(spec.graph()).graph, target, true, buffers_.emplace_back(), [&](const Site& site) {
      if (!tuning.contains(site.name)) return std::optional<Schedule>();
      std::optional<Schedule> schedule = make_schedule(site, to_knobs(tuning.at(site.name)));
      if (!schedule) return schedule;
      std::string work = fmt::format("{} {} {} {}", target.arch, spec.name(), site.name, site.input.bytes);
      work += fmt::format(" {} {} {} {}", site.graph.size(), schedule->knobs.recompute, schedule->follower != nullptr,
                          schedule->knobs.stage_input);
      if (const double ms = site_ms[site.name]; ms > kShortestMs) {
        Group& group = groups.try_emplace(work, Group{site}).first->second;
        double& least = group.timed.try_emplace(schedule->knobs, *schedule, ms).first->second.second;
        least = std::min(least, ms);
      }
      return schedule;
    });
  }

 private:
  std::list<Buffers> buffers_;
};

struct Score {
  double loss = 0;
  double regret = 0;  // the log of how much slower the model's favourite is than the fastest
};

/// What matters most is the order within a group, and that its favourites are fast.
Score score(const Group& group, const Rates& rates) {
  const auto robust = [](double error) { return std::sqrt(error * error + 0.0025); };
  std::vector<std::pair<double, double>> logs;
  double fastest = INFINITY, offset = 0;
  for (const auto& [knobs, timed] : group.timed) {
    logs.emplace_back(std::log(estimate(group.site, timed.first, rates).kernel_ms), std::log(timed.second));
    fastest = std::min(fastest, logs.back().second);
    offset += (logs.back().first - logs.back().second) / real(std::ssize(group.timed));
  }
  const auto favourite = std::ranges::min(logs);
  double spread = 0, chances = 0, expected_regret = 0;
  for (const auto& [estimated, measured] : logs) {
    const double chance = std::exp((favourite.first - estimated) / 0.03);
    spread += robust(estimated - measured - offset) / real(std::ssize(logs));
    chances += chance;
    expected_regret += chance * (measured - fastest);
  }
  const double trust = std::min(1.0, real(std::ssize(logs)) / 12);
  return {trust * (spread + 0.4 * robust(offset) + 0.7 * expected_regret / chances), favourite.second - fastest};
}

Score mean_score(const std::vector<const Group*>& groups, const Numbers& numbers) {
  std::vector<Score> scores(groups.size());
  parallel_for(std::ssize(groups), Int{1} << 30,
               [&](Int i, Int /*end*/) { scores[i] = score(*groups[i], std::bit_cast<Rates>(numbers)); });
  Score mean;
  for (const Score& one : scores)
    mean = {mean.loss + one.loss / real(std::ssize(scores)), mean.regret + one.regret / real(std::ssize(scores))};
  return mean;
}

/// Moves one number at a time, with a pull towards where it started.
Numbers fit(const std::vector<const Group*>& groups, const Numbers& start) {
  const auto loss = [&](const Numbers& numbers) {
    double pull = 0;
    for (std::size_t i = 0; i < numbers.size(); ++i) pull += std::pow(std::log(numbers[i] / start[i]), 2);
    return mean_score(groups, numbers).loss + 1e-3 * pull;
  };
  Numbers best = start;
  double least = loss(best);
  for (const double stride : {1.5, 1.25, 1.25, 1.12, 1.25, 1.12, 1.06, 1.12, 1.06, 1.03})
    for (std::size_t i = 0; i < best.size(); ++i)
      for (const double factor : {stride, 1 / stride})
        for (Numbers next = best;; best = next) {
          next[i] *= factor;
          const double found = loss(next);
          if (!(found < least)) break;
          least = found;
        }
  return best;
}

void rewrite_header(const std::string& path, const Numbers& numbers) {
  const std::regex field(R"((  double \w+ = )[^;]+(;.*))");
  std::string text;
  std::size_t next = 0;
  std::ifstream header(path);
  for (std::string line; std::getline(header, line); text += line + '\n')
    if (std::smatch match; std::regex_match(line, match, field))
      line = fmt::format("{}{:g}{}", match.str(1), std::stod(fmt::format("{:.3g}", numbers.at(next++))), match.str(2));
  std::ofstream(path) << text;
}

}  // namespace
}  // namespace convfuse

int main(int argc, char** argv) try {
  using namespace convfuse;
  std::vector<std::filesystem::path> spec_files;
  std::vector<std::pair<std::string, std::string>> logs;
  std::string header;
  CLI::App app("Fits the cost model to tuning logs.");
  app.add_option("--specs", spec_files, "Those that the logs name")->required()->check(CLI::ExistingFile);
  app.add_option("--log", logs, "An architecture and a log")->required();
  app.add_option("--write", header, "The path of rates.hpp; without it, only the present fit is shown");
  CLI11_PARSE(app, argc, argv);

  std::map<std::string, Spec> specs;
  for (const auto& path : spec_files) specs.emplace(path.stem().string(), Spec::from_file(path));
  Timings timings;
  for (const auto& [arch, path] : logs) {
    std::ifstream log(path);
    for (std::string line; std::getline(log, line);)
      if (const auto trial = nlohmann::json::parse(line); trial.contains("tuning"))
        timings.add(trial, specs.at(trial.at("spec")), target_for(arch));
  }

  std::vector<const Group*> groups;
  for (const auto& [work, group] : timings.groups) groups.push_back(&group);
  const auto start = std::bit_cast<Numbers>(Rates{});
  const Numbers fitted = header.empty() ? start : fit(groups, start);
  for (const auto& [work, group] : timings.groups)
    if (const double regret = score(group, std::bit_cast<Rates>(fitted)).regret; regret > 0.15)
      fmt::print("{:.2f} times the fastest of {}: {}\n", std::exp(regret), group.timed.size(), work);
  for (const Numbers& numbers : {start, fitted}) {
    const auto [loss, regret] = mean_score(groups, numbers);
    fmt::print("loss {:.4f}; favourites take {:.3f} times the fastest\n", loss, std::exp(regret));
  }
  if (!header.empty()) rewrite_header(header, fitted);
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
