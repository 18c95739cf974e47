// Shared memory, its barriers, and the copies into and out of it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace convfuse::twin {

/// The unit in which copies and tensor cores move data.
using Chunk = std::array<std::uint32_t, 4>;
inline constexpr unsigned kChunkBytes = sizeof(Chunk);

void allocate_shared_memory(unsigned bytes);
/// Before a block: fills shared memory with NaN.
void reset_memory();
/// After a block: fails if it wrote beside its shared memory or left copies running.
void check_memory_at_exit();

/// Fails unless the bytes are in shared memory and start a chunk.
Chunk* shared_chunks(unsigned address, unsigned bytes, const char* instruction);

/// The chunk that this thread's part of an ldmatrix reads.
const Chunk* matrix_row(unsigned address);

/// Fails unless the bytes are in one of the kernel's arguments and start a chunk.
void check_global(const void* pointer, unsigned bytes, const char* instruction);

/// The chunks read as NaN until they land, which the barrier is told of.
void land_later(unsigned to, std::vector<Chunk> chunks, unsigned barrier, const char* instruction);

/// Where the chunk at an address really is, among rows of 16 << swizzle bytes.
constexpr unsigned swizzled(unsigned address, unsigned swizzle) {
  return address ^ (address >> 7 & ((1U << swizzle) - 1)) << 4;
}

/// Fails if no ordinary write can be visible to wgmma and bulk copies yet.
void require_proxy_fence(const char* instruction);

/// What a read that spans two moments yields: NaN in every word that changed meanwhile.
inline Chunk settled(Chunk before, const Chunk& after) {
  for (unsigned i = 0; i < before.size(); ++i) before[i] = before[i] == after[i] ? before[i] : ~0U;
  return before;
}

}  // namespace convfuse::twin
