#include "tests/twin/runner/memory.hpp"

#include <fmt/core.h>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <span>

#include "codegen/graph/dims.hpp"
#include "tests/twin/runner/threads.hpp"

namespace convfuse::twin {
namespace {

constexpr unsigned kFirstAddress = 1024;  // as on the GPU, which reserves what lies below
constexpr unsigned char kNanByte = 0xFF;
constexpr std::uint64_t kBarrierMark = 0xFFFF'FFBA'FFFF'FFBA;

struct Barrier {
  int arrivals = 0, missing = 0;
  int bytes_in_flight = 0;
  unsigned parity = 0;
  WaitList waiters;

  void advance_if_complete() {
    if (missing != 0 || bytes_in_flight != 0) return;
    missing = arrivals;
    parity ^= 1;
    waiters.wake_all();
  }
};

struct Load {
  Chunk* to;
  Chunk value;
};

struct Store {
  void* to;
  const Chunk* from;
  std::vector<Chunk> when_issued;
  unsigned group;
};

/// One thread's copies.
struct Copies {
  std::vector<Load> loads;
  std::size_t loads_landed = 0;
  std::vector<Store> stores;
  unsigned groups_committed = 0;
  unsigned proxy_fences = 0;

  void land_loads(std::size_t count) {
    for (; loads_landed < count; ++loads_landed) *loads[loads_landed].to = loads[loads_landed].value;
  }
};

/// The last ldmatrix of a chunk. It may still be under way until its thread's next fence.
struct MatrixRead {
  const Copies* reader = nullptr;
  unsigned fences_before = 0;
};

std::span<unsigned char> pages, shared;
std::vector<MatrixRead> matrix_reads;
std::map<unsigned, Barrier> barriers;
std::vector<Copies> copies;
bool proxy_fenced = false;

std::array<std::span<unsigned char>, 2> margins() {
  return {{{pages.begin(), shared.begin()}, {shared.end(), pages.end()}}};
}

unsigned char* shared_bytes(unsigned address, unsigned bytes, unsigned alignment, const char* instruction) {
  const Int offset = Int{address} - kFirstAddress;
  if (offset < 0 || offset + bytes > std::ssize(shared))
    fail(fmt::format("{} is out of bounds: {} bytes at offset {} of {}", instruction, bytes, offset, shared.size()));
  if (((address | bytes) & (alignment - 1)) != 0)
    fail(fmt::format("{} is misaligned: {} bytes at offset {}", instruction, bytes, offset));
  return shared.data() + offset;
}

std::uint64_t& barrier_word(unsigned address) {
  return *reinterpret_cast<std::uint64_t*>(shared_bytes(address, 8, 8, "a barrier"));
}

Barrier& barrier_at(unsigned address) {
  if (barrier_word(address) != kBarrierMark)
    fail(fmt::format("the barrier at offset {} is not initialised, or was overwritten", address - kFirstAddress));
  return barriers.at(address);
}

}  // namespace

void check_global(const void* pointer, unsigned bytes, const char* instruction) {
  if (reinterpret_cast<std::uintptr_t>(pointer) % kChunkBytes != 0)
    fail(fmt::format("{} is misaligned in global memory", instruction));
  if (__asan_region_is_poisoned(const_cast<void*>(pointer), bytes) != nullptr)
    fail(fmt::format("{} is out of bounds in global memory", instruction));
}

void allocate_shared_memory(unsigned bytes) {
  constexpr Int kFence = 1 << 24, kAlignment = 128;
  const Int padded = round_up(bytes, kAlignment), mapped = round_up(padded, sysconf(_SC_PAGESIZE));
  void* const fenced = mmap(nullptr, mapped + 2 * kFence, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  pages = {static_cast<unsigned char*>(fenced) + kFence, static_cast<std::size_t>(mapped)};
  shared = pages.subspan(mapped - padded, bytes);
  mprotect(pages.data(), pages.size(), PROT_READ | PROT_WRITE);
  std::ranges::fill(pages, kNanByte);
  for (const auto margin : margins()) __asan_poison_memory_region(margin.data(), margin.size());
}

void reset_memory() {
  std::ranges::fill(shared, kNanByte);
  barriers.clear();
  copies.assign(blockDim.x, {});
  matrix_reads.assign(shared.size() / kChunkBytes, {});
  proxy_fenced = false;
}

void check_memory_at_exit() {
  for (const auto margin : margins())
    for (const unsigned char& byte : margin)
      if (byte != kNanByte)
        fail(fmt::format("a store is out of bounds: offset {} of {}", &byte - shared.data(), shared.size()));
  for (const auto& [address, barrier] : barriers)
    if (barrier.bytes_in_flight != 0) fail("the block ended with a bulk_load in flight");
  for (const Copies& thread : copies)
    if (!thread.stores.empty()) fail("the block ended before a bulk_store had read its shared memory");
}

Chunk* shared_chunks(unsigned address, unsigned bytes, const char* instruction) {
  return reinterpret_cast<Chunk*>(shared_bytes(address, bytes, kChunkBytes, instruction));
}

const Chunk* matrix_row(unsigned address) {
  const Chunk* const row = shared_chunks(address, kChunkBytes, "ldmatrix");
  const Copies& mine = copies[threadIdx.x];
  matrix_reads[(address - kFirstAddress) / kChunkBytes] = {&mine, mine.proxy_fences};
  return row;
}

void land_later(unsigned to, std::vector<Chunk> chunks, unsigned barrier, const char* instruction) {
  const std::size_t bytes = chunks.size() * kChunkBytes;
  Chunk* const destination = shared_chunks(to, bytes, instruction);
  for (const auto& [reader, fences] :
       std::span(matrix_reads).subspan((to - kFirstAddress) / kChunkBytes, chunks.size()))
    if (reader != nullptr && reader->proxy_fences == fences)
      fail(fmt::format("{} may overtake an ldmatrix with no fence_async_proxy after it", instruction));
  std::memset(destination, kNanByte, bytes);
  defer([destination, bytes, landing = std::move(chunks), &state = barrier_at(barrier)] {
    std::ranges::copy(landing, destination);
    state.bytes_in_flight -= static_cast<int>(bytes);
    state.advance_if_complete();
  });
}

void require_proxy_fence(const char* instruction) {
  if (!proxy_fenced) fail(fmt::format("{} comes before any fence_async_proxy", instruction));
}

}  // namespace convfuse::twin

using namespace convfuse::twin;  // NOLINT(google-build-using-namespace): the functions below are the kernels' own

unsigned char* shared_memory() { return shared.data(); }

unsigned shared_address(const void* pointer) {
  return kFirstAddress + static_cast<unsigned>(static_cast<const unsigned char*>(pointer) - shared.data());
}

void barrier_init(unsigned barrier, int arrivals) {
  if (arrivals < 1 || arrivals >= 1 << 20) fail(fmt::format("a barrier cannot count {} arrivals", arrivals));
  barrier_word(barrier) = kBarrierMark;
  barriers[barrier] = {.arrivals = arrivals, .missing = arrivals};
}

void barrier_arrive(unsigned barrier) {
  Barrier& state = barrier_at(barrier);
  if (--state.missing < 0)
    fail(fmt::format("the barrier at offset {} has more than {} arrivals", barrier - kFirstAddress, state.arrivals));
  state.advance_if_complete();
}

void barrier_wait(unsigned barrier, unsigned parity) {
  if (parity > 1) fail(fmt::format("{} is not a parity", parity));
  Barrier& state = barrier_at(barrier);
  while (state.parity == parity)
    state.waiters.wait(parity == 0 ? "parity 0 of the barrier at offset" : "parity 1 of the barrier at offset",
                       barrier - kFirstAddress);
}

// Until a copy lands, its destination holds NaN.
void copy_async(unsigned to, const void* from, bool read) {
  Load load{shared_chunks(to, kChunkBytes, "copy_async"), {}};
  check_global(from, read ? kChunkBytes : 0, "copy_async");
  if (read) std::memcpy(&load.value, from, kChunkBytes);
  load.to->fill(~0U);
  copies[threadIdx.x].loads.push_back(load);
}

void barrier_arrive_after_copies(unsigned barrier) {
  Copies& mine = copies[threadIdx.x];
  defer([&mine, barrier, count = static_cast<unsigned>(mine.loads.size())] {
    mine.land_loads(count);
    barrier_arrive(barrier);
  });
}

void wait_for_copies() { copies[threadIdx.x].land_loads(copies[threadIdx.x].loads.size()); }

void fence_async_proxy() {
  proxy_fenced = true;
  ++copies[threadIdx.x].proxy_fences;
}

void barrier_expect(unsigned barrier, unsigned bytes) {
  if (bytes >= 1U << 20) fail(fmt::format("a barrier cannot expect {} bytes", bytes));
  barrier_at(barrier).bytes_in_flight += static_cast<int>(bytes);
  barrier_arrive(barrier);
}

void bulk_load(unsigned to, const void* from, unsigned bytes, unsigned barrier) {
  check_global(from, bytes, "bulk_load");
  const auto* const chunks = static_cast<const Chunk*>(from);
  land_later(to, {chunks, chunks + bytes / kChunkBytes}, barrier, "bulk_load");
}

void bulk_store(void* to, unsigned from, unsigned bytes) {
  require_proxy_fence("bulk_store");
  const Chunk* const source = shared_chunks(from, bytes, "bulk_store");
  check_global(to, bytes, "bulk_store");
  Copies& mine = copies[threadIdx.x];
  mine.stores.push_back({to, source, {source, source + bytes / kChunkBytes}, mine.groups_committed});
}

void bulk_commit() { ++copies[threadIdx.x].groups_committed; }

void bulk_wait(unsigned pending) {
  Copies& mine = copies[threadIdx.x];
  std::erase_if(mine.stores, [&](const Store& store) {
    if (store.group + pending >= mine.groups_committed) return false;
    for (std::size_t i = 0; i < store.when_issued.size(); ++i)
      static_cast<Chunk*>(store.to)[i] = settled(store.when_issued[i], store.from[i]);
    return true;
  });
}
