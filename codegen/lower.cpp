#include "codegen/lower.hpp"

#include <algorithm>
#include <cctype>

#include "codegen/emit/kernel.hpp"
#include "codegen/passes/partition.hpp"
#include "codegen/passes/place_buffers.hpp"
#include "codegen/passes/rewrite.hpp"
#include "codegen/schedule/cost.hpp"
#include "codegen/schedule/search.hpp"

namespace convfuse {
namespace {

Schedule choose(const Site& site, const LowerOptions& options) {
  if (const auto given = options.tuning.find(site.name); given != options.tuning.end())
    if (std::optional<Schedule> schedule = make_schedule(site, to_knobs(given->second))) return std::move(*schedule);
  const std::uint64_t seed = options.random_seed * 31 + std::hash<std::string>{}(site.name);
  return make_schedule(site, options.random_seed != 0 ? random_knobs(site, seed) : search(site, 1).front().knobs)
      .value();
}

/// The site "conv#2" is the first conv's second kernel, which must not be taken for that of the op conv_2.
std::string kernel_name(std::string site) {
  for (std::size_t at = 0; (at = site.find('#')) != std::string::npos;) site.replace(at, 1, "_pass");
  std::ranges::replace_if(site, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return "convfuse_" + site;
}

std::vector<Emitted> emit(const std::vector<Scheduled>& scheduled) {
  std::vector<Emitted> kernels;
  for (const auto& [site, schedule, conv] : scheduled) {
    const std::string name = kernel_name(site.name) + (schedule.redoes ? "_redo" : "");
    const auto add = [&](Emitted emitted, double estimated_ms) {
      kernels.push_back(std::move(emitted));
      kernels.back().kernel.estimated_ms = estimated_ms;
    };
    const auto packing_ms = [&](int packed) {
      return streaming_ms(site.target, packed < 0 ? 0 : 2 * real((*site.buffers)[packed].bytes()));
    };
    if (conv.magnitudes >= 0) add(emit_magnitudes(site, name + "_magnitudes", conv), packing_ms(conv.packed));
    if (conv.packed >= 0) add(emit_packing(site, schedule, name + "_packing", conv), packing_ms(conv.packed));
    if (const int packed = conv.follower_packed; packed >= 0 && !schedule.redoes)
      add(emit_packing(*site.follower, *schedule.follower, name + "_follower_packing", {.packed = packed}),
          packing_ms(packed));
    add(emit_kernel(site, schedule, name, conv),
        schedule.redoes ? streaming_ms(site.target, 0) : estimate(site, schedule).kernel_ms);
  }
  return kernels;
}

/// Partitions the graph as far as a site, and lists what `rank` finds there.
std::vector<Candidate> at_site(const Graph& graph, const Target& target, const Tuning& tuning, const std::string& name,
                               const std::function<std::vector<Ranked>(const Site&)>& rank) {
  std::vector<Candidate> found;
  Buffers buffers;
  partition(rewrite(graph).graph, target, true, buffers, [&](const Site& site) -> std::optional<Schedule> {
    if (site.name != name) return choose(site, {tuning});
    for (const auto& [knobs, ms] : rank(site)) found.push_back({to_choice(knobs), ms});
    return std::nullopt;
  });
  return found;
}

}  // namespace

Plan lower(const Graph& graph, const Target& target, const LowerOptions& options) {
  Rewritten rewritten = options.fuse ? rewrite(graph) : Rewritten{graph, {}};
  Buffers buffers;
  const std::vector<Scheduled> scheduled = partition(std::move(rewritten.graph), target, options.fuse, buffers,
                                                     [&](const Site& site) { return choose(site, options); });
  Plan plan = place_buffers(emit(scheduled), buffers);
  plan.overlaps = target.has_dependent_launch();
  plan.rewrites = std::move(rewritten.applied);
  for (const Scheduled& kernel : scheduled)
    if (!kernel.schedule.redoes) plan.tuning[kernel.site.name] = to_choice(kernel.schedule.knobs);
  return plan;
}

std::vector<Candidate> candidates(const Graph& graph, const Target& target, const Tuning& tuning,
                                  const std::string& site, std::size_t limit) {
  return at_site(graph, target, tuning, site, [&](const Site& found) { return search(found, limit); });
}

std::vector<Candidate> neighbours(const Graph& graph, const Target& target, const Tuning& tuning,
                                  const std::string& site) {
  return at_site(graph, target, tuning, site,
                 [&](const Site& found) { return ranked_moves(found, choose(found, {tuning}).knobs); });
}

}  // namespace convfuse
