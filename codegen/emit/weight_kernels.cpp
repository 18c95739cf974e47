#include <fmt/format.h>

#include "codegen/emit/assembly.hpp"
#include "codegen/emit/conv_parts.hpp"
#include "codegen/schedule/redo.hpp"

namespace convfuse {
namespace {

constexpr Int kPackingThreads = 128;
constexpr std::string_view kPackingEntry =
    R"(  // Four threads write 64 bytes together, and their neighbours read on along the same four filters.
  if (const unsigned thread = blockIdx.x * {threads} + threadIdx.x; thread < {chunks}) {{
    const unsigned filter = thread / 4 / {halves} * 4 + thread % 4, half = thread / 4 % {halves};
    const int i = (filter / {rows} * {halves} + half) * {rows} + filter % {rows};
    reinterpret_cast<uint4*>({packed})[i] = fused.packed_chunk(i);
  }}
)";

constexpr std::string_view kMagnitudesEntry = R"(  Magnitudes seen;
  for (unsigned i = blockIdx.x * {threads} + threadIdx.x; i < {chunks}; i += {blocks} * {threads}) {{
    Chunk chunk;
    fused.load_weights(i, chunk);
    seen.add_weights(chunk);
  }}
  seen = merged_over_block<{threads} / 32>(seen, reinterpret_cast<Magnitudes*>(shared_memory()));
  if (threadIdx.x == 0) reinterpret_cast<Magnitudes*>({magnitudes})[blockIdx.x] = seen;
)";

}  // namespace

Emitted emit_packing(const Site& site, const Schedule& schedule, const std::string& name, const ConvBuffers& conv) {
  KernelWriter writer(site);
  if (conv.magnitudes >= 0) emit_weight_magnitudes(writer, conv);
  emit_packed_chunk(writer, schedule);
  const Int chunks = (*site.buffers)[conv.packed].bytes() / 16;
  const Int rows = schedule.knobs.channels, halves = schedule.pipeline->products * 2 * schedule.pipeline->tiles.slices;
  const std::string entry =
      fmt::format(kPackingEntry, fmt::arg("threads", kPackingThreads), fmt::arg("chunks", chunks),
                  fmt::arg("rows", rows), fmt::arg("halves", halves), fmt::arg("packed", writer.write(conv.packed)));
  return assemble(writer,
                  {.name = name,
                   .blocks = static_cast<unsigned>(ceil_div(chunks, kPackingThreads)),
                   .threads = kPackingThreads,
                   .fuses = {"the weights of " + site.graph[site.root].label},
                   .schedule = "no main loop; rounds and reorders them for the tensor cores"},
                  {.half_operands = conv.magnitudes >= 0}, with_wait(writer, entry));
}

Emitted emit_magnitudes(const Site& site, const std::string& name, const ConvBuffers& conv) {
  KernelWriter writer(site);
  emit_weight_chunk(writer);
  const Int blocks = magnitude_blocks(site);
  const std::string entry = fmt::format(kMagnitudesEntry, fmt::arg("threads", kMagnitudeThreads),
                                        fmt::arg("blocks", blocks), fmt::arg("chunks", volume(weight_chunks(site))),
                                        fmt::arg("magnitudes", writer.write(conv.magnitudes)));
  return assemble(writer,
                  {.name = name,
                   .blocks = static_cast<unsigned>(blocks),
                   .threads = kMagnitudeThreads,
                   .shared_bytes = kMagnitudeThreads / 32 * kMagnitudesBytes,
                   .fuses = {"the weights of " + site.graph[site.root].label},
                   .schedule = "no main loop; finds their least and greatest magnitude"},
                  {.half_operands = true}, with_wait(writer, entry));
}

}  // namespace convfuse
