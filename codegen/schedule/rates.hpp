// The cost model's constants. bench/fit_rates.cpp fits them to tuning logs from an H100, and rewrites this file.
#pragma once

namespace convfuse {

/// Times are in cycles. A "weight" scales a count that the model works out, and would be 1 if that were exact.
struct Rates {
  double overlap = 2.67;  // the exponent of the norm that combines the resources' times

  // Memory.
  double dram_read_weight = 1.11;
  double dram_write_weight = 0.84;
  double aligned_piece_bytes = 14.1;    // what a stored piece costs DRAM beyond its own bytes
  double ragged_piece_bytes = 596;      // the same if its ends share sectors with other pieces
  double ragged_direct_weight = 0.733;  // of those, for pieces stored straight from registers
  double l2_input_byte = 0.0194;        // for each multiprocessor
  double l2_weight_byte = 0.00902;
  double l2_output_byte = 0.0197;
  double l2_piece = 0.505;  // a stored piece
  double l2_row = 0.832;    // a row of a box
  double l1_line = 979;     // how long a load holds its line of L1
  double load_latency = 739;
  double prefetched_weight = 1.01;
  double weights_latency = 900;

  // Tensor cores.
  double wgmma_weight = 0.622;
  double half_weight = 1.05;
  double wgmma_operand_weight = 0.686;
  double wgmma_stage = 14.9;
  double wgmma_drain = 103;  // from a step's last product to its result
  double mma_weight = 1.95;
  double mma_operand_weight = 0.812;
  double mma_issue_weight = 0.971;
  double mma_chain_weight = 0.747;

  // Loaders.
  double loader_issue_weight = 0.902;
  double loader_instruction = 2.41;  // in one warp's chain
  double loader_shared_weight = 0.813;
  double held_stages = 1.42;  // how long a team keeps a slot
  double box_instructions = 60;
  double pixel_instructions = 10;
  double unravel_instructions = 16;
  double loader_map_weight = 1.5;
  double copied_line_weight = 0.1;
  double guard_instructions = 3.5;

  // Loaders that copy: by threads, and by the copy engine.
  double copy_instructions = 6;
  double copy_shared_weight = 1.2;
  double copy_fence = 60;
  double request_instructions = 30;
  double copy_latency = 800;
  double copied_row = 1.5;
  double l2_copied_byte = 0.015;
  double l2_copied_row = 0.3;

  // Epilogues.
  double map_weight = 0.943;
  double reduce_weight = 1.5;
  double store_weight = 1.06;
  double special_weight = 0.845;
  double shared_weight = 0.868;
  double step_instructions = 105;
  double instruction = 1.75;  // in one warp's chain
  double special_function = 13.3;
  double shared_access = 2.06;
  double barrier = 61.8;
  double bulk_round = 283;
  double bulk_run = 27.6;
  double copied_pass = 22.3;
  double operand_latency = 805;
  double state_registers = 0.25;   // for each word of a state that no step carries on
  double operand_registers = 0.9;  // for each word that a thread loads at once
  double spare_registers = 30;
  double spill_instructions = 3.36;
  double spilled_operand = 200;  // spilling a word waits for its load

  // Whole kernels on tensor cores.
  double issue_weight = 1.09;
  double chain_weight = 1.09;
  double starved_weight = 1.86;
  double startup = 1670;

  // Kernels whose threads load for themselves.
  double thread_issue_weight = 1.18;
  double thread_shared_weight = 0.36;
  double thread_dram_weight = 0.916;
  double thread_latency = 1180;
  double thread_loads_in_flight = 4.49;
  double block = 300;
  double thread_startup = 515;
};

}  // namespace convfuse
