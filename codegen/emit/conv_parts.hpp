// The members of a conv kernel that come before its epilogue. templates/pipeline.cuh shows how they are called.
#pragma once

#include <set>

#include "codegen/emit/tile_scope.hpp"

namespace convfuse {

/// The direct main loop: `accumulate`.
void emit_direct_loop(KernelWriter& kernel, const Schedule& schedule);

/// What templates/pipeline.cuh, and what templates/follower.cuh, need to know of the threads and shared memory.
void emit_pipeline_constants(Code& code, const Site& site, const Schedule& schedule);
void emit_follower_constants(Code& code, const Schedule& schedule);

/// `prologue`: what a block puts in shared memory before its roles part, such as tables and resident weights.
void emit_prologue(KernelWriter& writer, const Schedule& schedule);

/// `packed_weights`, which finds a tile's in the buffer `packed`.
void emit_packed_weights(KernelWriter& writer, const Schedule& schedule, int packed);

/// `load_box`, and `prefetch_box` if it is used.
void emit_loader(KernelWriter& kernel, const Schedule& schedule);

/// `request_box`, which takes the place of `load_box` where the copy engine loads.
void emit_tensor_copies(KernelWriter& kernel, const Schedule& schedule);

/// Where in the input the box for `tile`, `step` and `stage` starts.
Index emit_box_origin(KernelWriter& kernel, const Schedule& schedule);

/// `stages`, `weights_of`, `offset_in_box` and `multiply`.
void emit_products(KernelWriter& kernel, const Schedule& schedule);

/// The instances of ptx.cuh's `wgmma` for chains of these lengths.
void define_wgmma(Code& out, const std::string& type, Int columns, const std::set<std::size_t>& lengths);

/// `packed_chunk`, the i-th 16 bytes of the packed weights: [block of channels][slice][product][half of K][row].
void emit_packed_chunk(KernelWriter& kernel, const Schedule& schedule);

/// What templates/guarded_tiles.cuh asks of the kernel, if it has a part in a conv with half operands.
void emit_guard(KernelWriter& kernel, const Schedule& schedule, const ConvBuffers& conv);

/// `weight_magnitudes`, and `load_weights`, from which a kernel of its own finds them.
void emit_weight_magnitudes(KernelWriter& kernel, const ConvBuffers& conv);
void emit_weight_chunk(KernelWriter& kernel);

/// The type of the tensor cores' operands.
std::string operand_type(const Site& site, const Knobs& knobs);

/// The index into a conv's weights, from an output channel, an input channel within its group, and taps.
Index weight_index(const ConvForm& form, const Coord& output, const Coord& input, Index taps);

/// Some number about a phase's taps, for each phase of an axis.
template <class Get>
std::vector<Int> for_each_phase(const AxisForm& form, const Get& get) {
  std::vector<Int> values;
  for (const std::vector<Tap>& taps : form.taps) values.push_back(taps.empty() ? 0 : static_cast<Int>(get(taps)));
  return values;
}

}  // namespace convfuse
