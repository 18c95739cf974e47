// The host's version of templates/ptx.cuh, which says what each function does. ../runner defines them.
#pragma once

#include "builtins.hpp"

struct Tf32 {
  unsigned bits;
};
struct Half {
  unsigned short bits;
};
struct BFloat16 {
  unsigned short bits;
};

float widen(Half x);
unsigned round_to_halves(float low, float high);
unsigned round_to_bfloats(float low, float high);
unsigned round_to_tf32(float x);

float ex2(float x);
float lg2(float x);
float rcp(float x);
float reciprocal(float x);
float square_root(float x);
float inverse_root(float x);
float divide(float a, float b);
inline float subtract(float a, float b) { return a - b; }
float maximum(float a, float b);
float minimum(float a, float b);

inline unsigned word_or_zero(bool wanted, unsigned word) { return wanted ? word : 0; }
template <class Vector>
unsigned word_of_whole(unsigned word, Vector /*whole*/) {
  return word;
}

float shuffle_xor(float x, int lane_mask);
inline int uniform(int x) { return x; }
int warp_index();
inline unsigned unknown_zero() { return 0; }
void sync_threads(int barrier, int threads);
template <int Registers>
void grow_registers() {
  static_assert(Registers % 8 == 0 && Registers >= 24 && Registers <= 256);
}
template <int Registers>
void shrink_registers() {
  grow_registers<Registers>();
}

inline void let_next_kernel_start() {}
inline void wait_for_earlier_kernels() {}

unsigned char* shared_memory();
unsigned shared_address(const void* pointer);
inline void prefetch(const void* /*global*/) {}
#define CONVFUSE_STORE_IF(Type)                         \
  inline void store_if(bool wanted, void* to, Type v) { \
    if (wanted) *static_cast<decltype(v)*>(to) = v;     \
  }
CONVFUSE_STORE_IF(unsigned short)
CONVFUSE_STORE_IF(unsigned)
CONVFUSE_STORE_IF(uint2)
CONVFUSE_STORE_IF(uint4)

void barrier_init(unsigned barrier, int arrivals);
void barrier_arrive(unsigned barrier);
void barrier_wait(unsigned barrier, unsigned parity);

void copy_async(unsigned to, const void* from, bool read);
void barrier_arrive_after_copies(unsigned barrier);
void wait_for_copies();
void fence_async_proxy();
void barrier_expect(unsigned barrier, unsigned bytes);
void bulk_load(unsigned to, const void* from, unsigned bytes, unsigned barrier);
struct TensorMap {
  const void* data;
  unsigned element_bytes, swizzle;
  unsigned long long extents[5], strides[4];
  unsigned box[5], steps[5];
};
void tensor_load(unsigned to, const TensorMap* map, int c, int w, int h, int d, int n, unsigned barrier);
void bulk_store(void* to, unsigned from, unsigned bytes);
void bulk_commit();
void bulk_wait(unsigned pending);
template <int Pending>
void bulk_wait() {
  bulk_wait(Pending);
}

inline unsigned fresh(unsigned address) { return address; }
inline unsigned opaque(unsigned address) { return address; }
uint2 load_two_matrices(unsigned row);
uint4 load_four_matrices(unsigned row);

void mma(Tf32, float* d, uint4 a, uint2 b);
void mma(Half, float* d, uint4 a, uint2 b);
void mma(BFloat16, float* d, uint4 a, uint2 b);

void wgmma(Tf32, unsigned columns, float* d, unsigned long long a, unsigned long long b, bool accumulate);
void wgmma(Half, unsigned columns, float* d, unsigned long long a, unsigned long long b, bool accumulate);
void wgmma(BFloat16, unsigned columns, float* d, unsigned long long a, unsigned long long b, bool accumulate);
template <class Type, int Columns, int Count>
void wgmma(float* d, const unsigned long long* a, const unsigned long long* b, bool accumulate) {
  static_assert(Columns % 8 == 0 && Columns >= 8 && Columns <= 256);
  for (int i = 0; i < Count; ++i) wgmma(Type{}, Columns, d, a[i], b[i], accumulate || i > 0);
}
void wgmma_fence();
void wgmma_commit();
void wgmma_wait(unsigned pending);
template <int Pending>
void wgmma_wait() {
  wgmma_wait(Pending);
}
inline void pin(float& /*accumulator*/) {}
