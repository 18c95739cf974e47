#include <fmt/format.h>

#include "codegen/emit/conv_parts.hpp"
#include "codegen/schedule/redo.hpp"

namespace convfuse {
namespace {

void emit_sample(KernelWriter& kernel) {
  const NodeId input = kernel.site.graph[kernel.site.root].operands[0];
  const Dims& shape = kernel.site.graph[input].shape;
  const auto body = kernel.code.function("DEVICE float sample(unsigned i) const");
  Index index;
  for (const Axis axis : kAxes)
    index[axis] =
        Coord::variable(fmt::format("scatter(i, {}, {})", static_cast<int>(axis), shape[axis]), {0, shape[axis] - 1});
  kernel.code.line("return {};", evaluate(kernel, input, index));
}

}  // namespace

void emit_guard(KernelWriter& kernel, const Schedule& schedule, const ConvBuffers& conv) {
  if (conv.marks < 0) return;
  kernel.code.write("");
  kernel.code.line("static constexpr int kWarps = {};", schedule.threads / 32);
  kernel.code.line("DEVICE void* marks() const {{ return {}; }}", kernel.write(conv.marks));
  if (schedule.redoes) return;
  emit_weight_magnitudes(kernel, conv);
  emit_sample(kernel);
}

void emit_weight_magnitudes(KernelWriter& kernel, const ConvBuffers& conv) {
  const auto body = kernel.code.function("DEVICE Magnitudes weight_magnitudes() const");
  kernel.code.line("return merged<{}>(reinterpret_cast<const Magnitudes*>({}));", magnitude_blocks(kernel.site),
                   kernel.read(conv.magnitudes));
}

void emit_weight_chunk(KernelWriter& kernel) {
  const Site& site = kernel.site;
  const Dims counts = weight_chunks(site);
  const auto body = kernel.code.function("DEVICE void load_weights(unsigned i, Chunk& chunk) const");
  const Dims radices = dense_strides(counts, site.graph.signature.layout);
  Index at;
  for (const Axis axis : kAxes) {
    const std::string digit = digit_of("i", volume(counts), radices[axis], counts[axis]);
    at[axis] = Coord::variable(fmt::format("int({})", digit), {0, counts[axis] - 1});
  }
  const auto elements = kernel.code.loop("j", kHalvesInChunk);
  const Int last = site.form->inputs_per_group - 1;
  const Coord input = Coord::variable(fmt::format("min({} + j, {})", (at[C] * kHalvesInChunk).text(), last), {0, last});
  kernel.code.line("chunk[j] = {};",
                   evaluate(kernel, site.graph[site.root].operands[1], weight_index(*site.form, at[N], input, at)));
}

}  // namespace convfuse
