#include "codegen/schedule/moves.hpp"

#include <algorithm>
#include <set>

namespace convfuse {
namespace {

std::set<int> values_near(const KnobInfo& knob, int value) {
  if (knob.field == &Knobs::producer_registers) return {0, 40, 56, 88, 104, 120};
  if (knob.highest <= 4) return {0, 1, 2, 3, 4};
  const bool counts_rows =
      knob.field == &Knobs::tile_w || knob.field == &Knobs::channels || knob.field == &Knobs::follower;
  const int unit = knob.field == &Knobs::producers ? 4 : counts_rows && value % 8 == 0 ? 8 : 1;
  if (knob.field == &Knobs::walk || knob.field == &Knobs::tile_h)
    return {value / 2, value - 2, value - 1, value + 1, value + 2, value * 2};
  return {value / 2, value - unit, value + unit, value * 2};
}

/// Knobs that only work together, or that trade one size for another.
void add_joint_moves(const Knobs& knobs, std::vector<Knobs>& moves) {
  const auto add = [&](const auto& change) {
    moves.push_back(knobs);
    change(moves.back());
  };
  constexpr std::array kSizes{&Knobs::tile_w, &Knobs::tile_h, &Knobs::tile_d, &Knobs::tile_n, &Knobs::channels};
  for (const auto grown : kSizes)
    for (const auto shrunk : kSizes)
      if (grown != shrunk && knobs.*shrunk % 2 == 0 &&
          (knobs.loop != kDirect || (grown != &Knobs::tile_d && grown != &Knobs::tile_n)))
        add([&](Knobs& k) { k.*grown *= 2, k.*shrunk /= 2; });
  add([](Knobs& k) { k.store = kFromRegisters, k.store_rounds = 1, k.team_store = 0; });
  if (knobs.loop == kDirect) return;

  for (const int store : {kCopiedRuns, kBulkRuns})
    for (const int rounds : {2, 4, 8})
      if (knobs.store == kFromRegisters)
        add([&](Knobs& k) { k.store = store, k.store_rounds = rounds, k.team_store = k.pixels_on_m; });
  for (const int crews : {1, 2, 3, 4})
    for (const int producers : {4, 8})
      add([&](Knobs& k) {
        k.crews = crews, k.producers = producers, k.box_slots = static_cast<int>(round_up(k.box_slots - 1, crews));
      });
  for (const int more : {-1, 1}) add([&](Knobs& k) { k.teams += more, k.box_slots += k.hold * more; });
  add([](Knobs& k) { k.hold = 1 - k.hold, k.looped_axes = 1 - k.hold, k.crews = 1, k.box_slots = k.teams + 1; });
  add([](Knobs& k) { k.resident = 1 - k.resident, k.weight_slots = 3; });
  add(use_tensor_copies);
  add([](Knobs& k) { k.follower = 0; });
  add([](Knobs& k) { k.producers = 4, k.producer_registers = 40, ++k.teams; });
  add([](Knobs& k) { k.producers = 8, k.producer_registers = 88; });
  add([](Knobs& k) { k.producers = 4, k.producer_registers = 0; });
}

}  // namespace

void use_tensor_copies(Knobs& knobs) {
  knobs.tensor_copies = knobs.crews = 1;
  knobs.producers = 4;
  knobs.prefetch = 0;
  knobs.chunks += knobs.chunks % 2;
  knobs.producer_registers = std::min(knobs.producer_registers, 40);
}

std::vector<Knobs> with_follower(const Site& site, Knobs knobs) {
  if (!site.follower) return {};
  knobs.channel_steps = static_cast<int>(ceil_div(site.domain[C], knobs.channels));
  knobs.box_slots = std::max(knobs.crews, 2);
  if (knobs.tensor_copies != 0) knobs.producer_registers = 40;
  std::vector<Knobs> leaders;
  const Int outputs = site.follower->domain[C], unit = Int{knobs.pixels_on_m != 0 ? 8 : 16} * knobs.channel_warps;
  for (const Int steps : {1, 2, 4}) {
    knobs.follower = static_cast<int>(round_up(ceil_div(outputs, steps), unit));
    for (Knobs leader = knobs; leader.teams >= std::max(knobs.teams - 1, 1); --leader.teams) leaders.push_back(leader);
  }
  return leaders;
}

std::vector<Knobs> with_split(const Site& site, Knobs knobs) {
  Int tiles = ceil_div(site.domain[C], knobs.channels) * ceil_div(site.domain[N], knobs.tile_n);
  for (const auto& [axis, size] : {std::pair{D, knobs.tile_d}, {H, knobs.tile_h}, {W, knobs.tile_w}})
    tiles *= ceil_div(site.form->axes[axis].sites, size);
  knobs.resident = 0;
  knobs.weight_slots = 3;
  std::vector<Knobs> splits;
  for (knobs.split = static_cast<int>(std::min<Int>(site.target.multiprocessors / tiles, 32)); knobs.split > 1;
       --knobs.split)
    splits.push_back(knobs);
  return splits;
}

std::vector<Knobs> moves_from(const Site& site, const Knobs& knobs) {
  const unsigned scope = !site.form ? kPlainKernels : knobs.loop == kDirect ? kDirectKernels : kTensorKernels;
  std::vector<Knobs> moves;
  for (const KnobInfo& knob : all_knobs()) {
    if ((knob.scope & scope) == 0 || knob.field == &Knobs::loop) continue;
    for (const int value : values_near(knob, knobs.*knob.field)) {
      moves.push_back(knobs);
      moves.back().*knob.field = value;
    }
  }
  if (site.form) add_joint_moves(knobs, moves);
  for (Knobs& move : moves)
    if (move.resident != 0) move.weight_slots = Knobs{}.weight_slots;
  std::erase_if(moves, [&](const Knobs& move) {
    return move == knobs || std::ranges::any_of(all_knobs(), [&](const KnobInfo& knob) {
             return move.*knob.field < knob.lowest || move.*knob.field > knob.highest;
           });
  });
  return moves;
}

}  // namespace convfuse
