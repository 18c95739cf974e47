#include "codegen/schedule/knobs.hpp"

#include <algorithm>
#include <array>
#include <string>

namespace convfuse {

std::span<const KnobInfo> all_knobs() {
  constexpr unsigned kConvs = kDirectKernels | kTensorKernels, kAll = kPlainKernels | kConvs;
  static constexpr std::array kKnobs{
      KnobInfo{"vector", &Knobs::vector, kPlainKernels, 1, 8},
      KnobInfo{"values", &Knobs::values, kPlainKernels, 1, 64},
      KnobInfo{"warps", &Knobs::warps, kAll, 1, 16},
      KnobInfo{"walk", &Knobs::walk, kAll, 1, 1024},
      KnobInfo{"store", &Knobs::store, kAll, kFromRegisters, kBulkRuns},
      KnobInfo{"store_rounds", &Knobs::store_rounds, kTensorKernels, 1, 16},
      KnobInfo{"team_store", &Knobs::team_store, kAll, 0, 1},
      KnobInfo{"loop", &Knobs::loop, kConvs, kDirect, kWgmma},
      KnobInfo{"channels", &Knobs::channels, kConvs, 1, 512},
      KnobInfo{"tile_n", &Knobs::tile_n, kTensorKernels, 1, 32},
      KnobInfo{"tile_d", &Knobs::tile_d, kTensorKernels, 1, 16},
      KnobInfo{"tile_h", &Knobs::tile_h, kConvs, 1, 64},
      KnobInfo{"tile_w", &Knobs::tile_w, kConvs, 1, 1024},
      KnobInfo{"phase_axes", &Knobs::phase_axes, kConvs, 0, 3},
      KnobInfo{"recompute", &Knobs::recompute, kConvs, 0, 1},
      KnobInfo{"stage_input", &Knobs::stage_input, kConvs, 0, 1},
      KnobInfo{"half_operands", &Knobs::half_operands, kTensorKernels, 0, 1},
      KnobInfo{"gather", &Knobs::gather, kTensorKernels, 0, 1},
      KnobInfo{"follower", &Knobs::follower, kTensorKernels, 0, 512},
      KnobInfo{"split", &Knobs::split, kTensorKernels, 1, 32},
      KnobInfo{"tensor_copies", &Knobs::tensor_copies, kTensorKernels, 0, 1},
      KnobInfo{"pixels_on_m", &Knobs::pixels_on_m, kTensorKernels, 0, 1},
      KnobInfo{"channel_warps", &Knobs::channel_warps, kTensorKernels, 1, 8},
      KnobInfo{"warps_along_w", &Knobs::warps_along_w, kTensorKernels, 0, 1},
      KnobInfo{"channel_steps", &Knobs::channel_steps, kTensorKernels, 1, 16},
      KnobInfo{"sheet", &Knobs::sheet, kTensorKernels, kRows, kColumns},
      KnobInfo{"teams", &Knobs::teams, kTensorKernels, 1, 6},
      KnobInfo{"hold", &Knobs::hold, kTensorKernels, 0, 1},
      KnobInfo{"looped_axes", &Knobs::looped_axes, kTensorKernels, 0, 3},
      KnobInfo{"chunks", &Knobs::chunks, kTensorKernels, 1, 32},
      KnobInfo{"resident", &Knobs::resident, kTensorKernels, 0, 1},
      KnobInfo{"box_slots", &Knobs::box_slots, kTensorKernels, 1, 9},
      KnobInfo{"weight_slots", &Knobs::weight_slots, kTensorKernels, 2, 8},
      KnobInfo{"producers", &Knobs::producers, kTensorKernels, 4, 12},
      KnobInfo{"crews", &Knobs::crews, kTensorKernels, 1, 4},
      KnobInfo{"producer_registers", &Knobs::producer_registers, kTensorKernels, 0, 128},
      KnobInfo{"prefetch", &Knobs::prefetch, kTensorKernels, 0, 1},
  };
  return kKnobs;
}

Choice to_choice(const Knobs& knobs) {
  Choice choice;
  for (const KnobInfo& knob : all_knobs())
    if (knobs.*knob.field != Knobs{}.*knob.field) choice[std::string(knob.name)] = knobs.*knob.field;
  return choice;
}

Knobs to_knobs(const Choice& choice) {
  Knobs knobs;
  for (const KnobInfo& knob : all_knobs())
    if (const auto given = choice.find(std::string(knob.name)); given != choice.end())
      knobs.*knob.field = std::clamp(given->second, knob.lowest, knob.highest);
  return knobs;
}

bool agrees_with(const Knobs& knobs, const Choice& choice) {
  return std::ranges::all_of(choice, [&](const auto& setting) {
    return std::ranges::any_of(all_knobs(), [&](const KnobInfo& knob) {
      return knob.name == setting.first && knobs.*knob.field == setting.second;
    });
  });
}

}  // namespace convfuse
