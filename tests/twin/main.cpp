// convfuse_twin: checks generated kernels against the CPU reference, on the twin or on a GPU.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "codegen/spec/parse.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/stopwatch.hpp"
#include "tests/twin/check.hpp"
#include "tests/twin/random_spec.hpp"
#include "tests/twin/shrink.hpp"

namespace convfuse::twin {
namespace {

struct Settings {
  std::vector<std::string> files, choices;
  std::string arch;
  int multiprocessors = 0;
  unsigned random_specs = 0, random_schedules = 0, jobs = 0;
  double seconds = std::numeric_limits<double>::infinity();
  bool gpu = false, compile_only = false, shrink = false, no_fuse = false, minimise = false, print = false;
  TwinOptions twin;
};

struct Case {
  std::string name, yaml;
  std::uint64_t seed = 0;
  bool random = false;
};

class Session {
 public:
  explicit Session(Settings settings) : settings_(std::move(settings)) {}

  int run() {
    const unsigned jobs = settings_.jobs > 0 ? settings_.jobs : settings_.gpu ? std::thread::hardware_concurrency() : 1;
    std::vector<std::jthread> workers(jobs);
    for (std::jthread& worker : workers) worker = std::jthread([this] { take_cases(); });
    workers.clear();
    print_totals();
    return failed_ == 0 ? 0 : 1;
  }

 private:
  void take_cases() {
    const std::size_t count = settings_.files.size() + settings_.random_specs;
    for (std::size_t index = 0; clock_.seconds() < settings_.seconds && (index = next_++) < count;) {
      Case current;
      try {
        load(index, current);
        if (settings_.print)
          fmt::print("# {}\n{}\n---\n", current.name, current.yaml);
        else
          check(current);
      } catch (const GpuLost& loss) {
        report(false, fmt::format("{}  {}\n{}", current.name, loss.what(), current.yaml));
        print_totals();
        std::_Exit(1);  // a hung kernel would block the driver's own exit
      } catch (const std::exception& error) {
        report(false, fmt::format("{}  {}", current.name, error.what()));
      }
    }
  }

  void load(std::size_t index, Case& into) const {
    if (index >= settings_.files.size()) {
      into.seed = settings_.twin.seed + index - settings_.files.size();
      into = {fmt::format("seed {}", into.seed), random_spec(into.seed), into.seed, true};
      return;
    }
    std::ostringstream text;
    text << std::ifstream(settings_.files[index]).rdbuf();
    into = {std::filesystem::path(settings_.files[index]).stem(), text.str(), settings_.twin.seed};
    if (settings_.shrink) into.yaml = shrunk(into.yaml);
  }

  Machine machine_for(const Case& current) const {
    Machine machine = settings_.gpu ? gpu_machine(settings_.arch)
                                    : twin_machine(settings_.arch.empty() ? "sm_90a" : settings_.arch,
                                                   {settings_.twin.sanitize, current.seed});
    if (current.random || settings_.shrink) machine.target.multiprocessors = kFewMultiprocessors;
    if (settings_.multiprocessors > 0) machine.target.multiprocessors = settings_.multiprocessors;
    return machine;
  }

  /// Schedule 0 is the default one. Three random specs in four go without it.
  void check(const Case& current) {
    const Machine machine = machine_for(current);
    const Graph graph = parse_spec(current.yaml, current.name);
    std::optional<Problem> problem;
    if (!settings_.compile_only) problem.emplace(graph, current.seed);
    LowerOptions options{.fuse = !settings_.no_fuse};
    for (const std::string& choice : settings_.choices) options.tuning.merge(parse_tuning(choice));

    const unsigned first = current.random && current.seed % 4 != 0 ? 1 : 0;
    for (unsigned schedule = first; schedule <= first + settings_.random_schedules; ++schedule) {
      const Stopwatch stopwatch;
      options.random_seed = schedule == 0 ? 0 : current.seed * 1000 + schedule;
      if (!problem) compile_only(lower(graph, machine.target, options), machine.target);
      const Verdict verdict = problem ? problem->check(machine, options) : Verdict{true, "compiled"};
      std::string line =
          fmt::format("{} {} #{} {:.1f}s  {}", current.name, fmt::join(graph.signature.tensors[0].shape, "x"), schedule,
                      stopwatch.seconds(), verdict.detail);
      if (!verdict.ok && current.random) line += '\n' + current.yaml;
      if (!verdict.ok && settings_.minimise)
        line += "\n# It still fails as:\n" + minimised(current.yaml, [&](const std::string& yaml) {
                  const Problem simpler(parse_spec(yaml, current.name), current.seed);
                  return !simpler.check(machine, {verdict.choices, options.fuse}).ok;
                });
      report(verdict.ok, line);
    }
  }

  void report(bool ok, const std::string& line) {
    ++(ok ? passed_ : failed_);
    fmt::print("{} {}\n", ok ? "ok  " : "FAIL", line);
    std::fflush(stdout);
  }

  void print_totals() const {
    if (!settings_.print) fmt::print("{} passed, {} failed\n", passed_.load(), failed_.load());
    std::fflush(stdout);
  }

  Settings settings_;
  Stopwatch clock_;
  std::atomic<std::size_t> next_ = 0, passed_ = 0, failed_ = 0;
};

}  // namespace
}  // namespace convfuse::twin

int main(int argc, char** argv) try {
  convfuse::twin::Settings settings;
  CLI::App app("Checks generated kernels against the CPU reference.");
  auto* const specs = app.add_option_group("Specs")->require_option();
  specs->add_option("specs", settings.files)->check(CLI::ExistingFile);
  specs->add_option("--random", settings.random_specs, "This many random specs, with seeds from --seed on");
  app.add_option("--seed", settings.twin.seed, "Of the data, the schedules and the order of threads");
  app.add_option("--random-schedules", settings.random_schedules, "Further schedules to try on each spec");
  app.add_option("--choose", settings.choices, "site:key=value,...")->allow_extra_args(false);
  app.add_option("--arch", settings.arch, "By default the GPU's own, or sm_90a");
  app.add_option("--multiprocessors", settings.multiprocessors, "By default 3, or the GPU's own for unshrunk files");
  app.add_option("-j,--jobs", settings.jobs, "Specs at a time: by default 1, or one for each core with --gpu");
  app.add_option("--seconds", settings.seconds, "Start no spec after this long");
  app.add_flag("--gpu", settings.gpu, "Run on the GPU, twice, and require the same bits");
  app.add_flag("--compile-only", settings.compile_only, "Fill the cache for a later run with --gpu");
  app.add_flag("--sanitize", settings.twin.sanitize, "Compile kernels with ASan and UBSan");
  app.add_flag("--shrink", settings.shrink, "Cut the files' batch and spatial sizes");
  app.add_flag("--no-fuse", settings.no_fuse, "Lower op by op");
  app.add_flag("--minimise", settings.minimise, "Drop the ops that a failure does not need");
  app.add_flag("--print", settings.print, "Only print the specs");
  CLI11_PARSE(app, argc, argv);
  return convfuse::twin::Session(settings).run();
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
