#include "codegen/schedule/search.hpp"

#include <algorithm>
#include <future>
#include <map>
#include <random>
#include <stdexcept>
#include <tuple>

#include "codegen/schedule/cost.hpp"
#include "codegen/schedule/moves.hpp"

namespace convfuse {
namespace {

constexpr std::size_t kLeastDescents = 48, kWorkers = 8;

void sort_by_cost(std::vector<Ranked>& ranked) { std::ranges::stable_sort(ranked, {}, &Ranked::ms); }

/// Keeps the cheapest of each family: the schedules that one move seldom leads out of.
std::vector<Ranked> best_of_families(std::vector<Ranked> ranked) {
  sort_by_cost(ranked);
  std::map<std::array<int, 18>, bool> seen;
  std::erase_if(ranked, [&](const Ranked& entry) {
    const Knobs& k = entry.knobs;
    const std::array family{k.loop,       k.pixels_on_m,   k.channels,    k.channel_warps, k.warps,    k.hold,
                            k.phase_axes, k.recompute,     k.stage_input, k.tile_w,        k.teams,    k.vector,
                            k.values,     k.half_operands, k.gather,      k.tensor_copies, k.follower, k.split};
    return !seen.emplace(family, true).second;
  });
  return ranked;
}

class Search {
 public:
  explicit Search(const Site& site) : site_(site) {}

  std::optional<Ranked> rank(const Knobs& knobs) {
    const auto [known, added] = costs_.try_emplace(knobs);
    if (added)
      if (const std::optional<Schedule> schedule = make_schedule(site_, knobs))
        known->second = estimate(site_, *schedule).total_ms();
    return known->second ? std::optional(Ranked{knobs, *known->second}) : std::nullopt;
  }

  std::vector<Ranked> seeds() {
    std::vector<Ranked> found;
    for_each_seed(site_, [&](const Knobs& knobs) {
      const std::optional<Ranked> seed = rank(knobs);
      if (seed) found.push_back(*seed);
      if (seed && site_.form) add_variants(*seed, found);
      if (knobs.loop == kWgmma) add_with_tensor_copies(knobs, found);
      return seed.has_value();
    });
    if (found.empty()) throw std::logic_error("no legal schedule for " + site_.name);
    return found;
  }

  std::vector<Ranked> moves(const Knobs& knobs) {
    std::vector<Ranked> found;
    for (const Knobs& move : moves_from(site_, knobs))
      if (const std::optional<Ranked> ranked = rank(move)) found.push_back(*ranked);
    sort_by_cost(found);
    return found;
  }

  Ranked descend(Ranked from) {
    for (;;) {
      const std::vector<Ranked> next = moves(from.knobs);
      const bool improves = !next.empty() && next.front().ms < from.ms * 0.997;
      if (!improves) return from;
      from = next.front();
    }
  }

 private:
  void add_with_tensor_copies(Knobs knobs, std::vector<Ranked>& found) {
    use_tensor_copies(knobs);
    knobs.stage_input = site_.parts.empty() ? 1 : 0;
    const std::optional<Ranked> seed = rank(knobs);
    if (!seed) return;
    found.push_back(*seed);
    add_variants(*seed, found);
  }

  /// A tile's worth cannot be judged without the way that its input comes and its results go.
  void add_variants(const Ranked& seed, std::vector<Ranked>& found) {
    const auto try_variant = [&](const auto& change) {
      Knobs knobs = seed.knobs;
      change(knobs);
      const std::optional<Ranked> variant = rank(knobs);
      if (variant) found.push_back(*variant);
      return variant.has_value();
    };
    try_variant([](Knobs& k) { k.recompute = 1; });
    if (site_.input.instructions > 0 || site_.input.evaluated_loads > 1)
      try_variant([](Knobs& k) { k.stage_input = 1; });
    if (seed.knobs.loop == kDirect) return;
    if (site_.pool)
      try_variant([](Knobs& k) {
        k.gather = k.walk = 1, k.teams = std::min(k.teams, 2), k.box_slots = k.crews == 1 ? 2 : k.crews;
      });
    for (const Knobs& knobs : with_follower(site_, seed.knobs)) try_variant([&](Knobs& k) { k = knobs; });
    for (const Knobs& knobs : with_split(site_, seed.knobs))
      if (try_variant([&](Knobs& k) { k = knobs; })) break;
    const int store = site_.target.has_bulk_copies() && seed.knobs.tile_w >= 64 ? kBulkRuns : kCopiedRuns;
    for (const int rounds : {2, 4, 8})
      if (try_variant([&](Knobs& k) { k.store = store, k.store_rounds = rounds, k.team_store = k.pixels_on_m; })) break;
  }

  const Site& site_;
  std::map<Knobs, std::optional<double>> costs_;
};

}  // namespace

std::vector<Ranked> search(const Site& site, std::size_t limit) {
  Search search(site);
  std::vector<Ranked> found = best_of_families(search.seeds());
  found.resize(std::min(found.size(), std::max(2 * limit, kLeastDescents)));
  std::vector<std::future<void>> workers;
  for (std::size_t first = 0; first < kWorkers; ++first)
    workers.push_back(std::async(site.form ? std::launch::async : std::launch::deferred, [&, first] {
      Search own(site);
      for (std::size_t i = first; i < found.size(); i += kWorkers) found[i] = own.descend(found[i]);
    }));
  for (std::future<void>& worker : workers) worker.get();
  found = best_of_families(found);
  found.resize(std::min(found.size(), limit));
  return found;
}

std::vector<Ranked> ranked_moves(const Site& site, const Knobs& knobs) { return Search(site).moves(knobs); }

Knobs random_knobs(const Site& site, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto any_of = [&](const std::vector<Ranked>& ranked) { return ranked[random() % ranked.size()].knobs; };
  Search search(site);
  Knobs knobs = any_of(search.seeds());
  for (std::uint64_t steps = random() % 8; steps > 0; --steps)
    if (const std::vector<Ranked> next = search.moves(knobs); !next.empty()) knobs = any_of(next);
  return knobs;
}

}  // namespace convfuse
