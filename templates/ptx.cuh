// All inline PTX. tests/twin has a host version of this header, so the rest of a kernel also runs on a CPU.
#ifndef CONVFUSE_PTX_CUH
#define CONVFUSE_PTX_CUH

#define DEVICE __device__ __forceinline__

// ---- Number formats

struct Tf32 {
  unsigned bits;
};
struct Half {
  unsigned short bits;
};
struct BFloat16 {
  unsigned short bits;
};

DEVICE float widen(Half x) {
  float y;
  asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x.bits));
  return y;
}
DEVICE unsigned round_to_halves(float low, float high) {
  unsigned pair;
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
  return pair;
}
DEVICE unsigned round_to_bfloats(float low, float high) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
  return pair;
}
DEVICE unsigned round_to_tf32(float x) {
  unsigned bits;
#if __CUDA_ARCH__ >= 900
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
#else
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
#endif
  return bits;
}

// ---- Arithmetic. ex2, lg2 and rcp are one instruction each, and treat subnormal numbers as zero.

#define CONVFUSE_UNARY(name, instruction)  \
  DEVICE float name(float x) {             \
    asm(instruction " %0, %0;" : "+f"(x)); \
    return x;                              \
  }
CONVFUSE_UNARY(ex2, "ex2.approx.ftz.f32")
CONVFUSE_UNARY(lg2, "lg2.approx.ftz.f32")
CONVFUSE_UNARY(rcp, "rcp.approx.ftz.f32")
CONVFUSE_UNARY(reciprocal, "rcp.approx.f32")
CONVFUSE_UNARY(square_root, "sqrt.approx.f32")
CONVFUSE_UNARY(inverse_root, "rsqrt.approx.f32")

DEVICE float divide(float a, float b) {
  asm("div.full.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
// Never fused with a multiplication before it: x - max(x) must be exactly zero at the maximum.
DEVICE float subtract(float a, float b) { return __fsub_rn(a, b); }
// Unlike fmaxf and fminf, these keep a NaN.
DEVICE float maximum(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
DEVICE float minimum(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

// Written as `?:`, this would become a branch around the load of the word, and around all that follows from it.
DEVICE unsigned word_or_zero(bool wanted, unsigned word) {
  asm("and.b32 %0, %0, %1;" : "+r"(word) : "r"(-int{wanted}));
  return word;
}

// Returns the word, but asks for all of its vector, which would otherwise be loaded a word at a time. With the whole
// vector as the result, some small loops take minutes to compile.
DEVICE unsigned word_of_whole(unsigned word, unsigned) { return word; }
DEVICE unsigned word_of_whole(unsigned word, uint2 v) {
  asm("" : "+r"(word) : "r"(v.x), "r"(v.y));
  return word;
}
DEVICE unsigned word_of_whole(unsigned word, uint4 v) {
  asm("" : "+r"(word) : "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w));
  return word;
}

// ---- Threads

DEVICE float shuffle_xor(float x, int lane_mask) { return __shfl_xor_sync(~0U, x, lane_mask); }
// Tells the compiler that the whole warp has the same value. All that depends on it can then use uniform registers.
DEVICE int uniform(int x) { return __shfl_sync(~0U, x, 0); }
DEVICE int warp_index() { return uniform(threadIdx.x / 32); }
// Adding this keeps ptxas from holding on to a sum for a far later use.
DEVICE unsigned unknown_zero() { return blockIdx.y; }
DEVICE void sync_threads(int barrier, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}
template <int Registers>
DEVICE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}
template <int Registers>
DEVICE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}

// From sm_90 on, a kernel may start while the one before it still runs.
DEVICE void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}
DEVICE void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// ---- Memory. An `unsigned` address is one in shared memory.

DEVICE unsigned char* shared_memory() {
  extern __shared__ __align__(1024) unsigned char dynamic_shared[];
  return dynamic_shared;
}
DEVICE unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }
DEVICE void prefetch(const void* global) { asm volatile("prefetch.global.L2 [%0];" ::"l"(global)); }

// A predicate, not a branch, so that the loads behind several stores can all be in flight at once.
#define CONVFUSE_STORE_IF(instruction) "{.reg .pred p; setp.ne.b32 p, %0, 0; @p st.global." instruction ";}"
DEVICE void store_if(bool wanted, void* to, unsigned short v) {
  asm volatile(CONVFUSE_STORE_IF("b16 [%1], %2")::"r"(int{wanted}), "l"(to), "h"(v));
}
DEVICE void store_if(bool wanted, void* to, unsigned v) {
  asm volatile(CONVFUSE_STORE_IF("b32 [%1], %2")::"r"(int{wanted}), "l"(to), "r"(v));
}
DEVICE void store_if(bool wanted, void* to, uint2 v) {
  asm volatile(CONVFUSE_STORE_IF("v2.b32 [%1], {%2, %3}")::"r"(int{wanted}), "l"(to), "r"(v.x), "r"(v.y));
}
DEVICE void store_if(bool wanted, void* to, uint4 v) {
  asm volatile(CONVFUSE_STORE_IF("v4.b32 [%1], {%2, %3, %4, %5}")::"r"(int{wanted}), "l"(to), "r"(v.x), "r"(v.y),
               "r"(v.z), "r"(v.w));
}

// ---- Barriers in shared memory, of 8 bytes each

DEVICE void barrier_init(unsigned barrier, int arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}
DEVICE void barrier_arrive(unsigned barrier) {
  asm volatile("{.reg .b64 state; mbarrier.arrive.shared.b64 state, [%0];}" ::"r"(barrier) : "memory");
}
// Returns once the barrier's current phase has another parity than this.
DEVICE void barrier_wait(unsigned barrier, unsigned parity) {
#if __CUDA_ARCH__ >= 900
#define CONVFUSE_POLL "mbarrier.try_wait.parity.shared.b64"
#else
#define CONVFUSE_POLL "mbarrier.test_wait.parity.shared.b64"
#endif
  asm volatile("{.reg .pred done; again: " CONVFUSE_POLL " done, [%0], %1; @!done bra again;}" ::"r"(barrier),
               "r"(parity)
               : "memory");
}

// ---- Asynchronous copies

// Copies 16 bytes, or writes zeros without reading.
DEVICE void copy_async(unsigned to, const void* from, bool read) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(read ? 16 : 0) : "memory");
}
// This thread arrives once its earlier copy_async calls have landed.
DEVICE void barrier_arrive_after_copies(unsigned barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(barrier) : "memory");
}
DEVICE void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// Makes ordinary writes to shared memory visible to wgmma and to bulk copies.
DEVICE void fence_async_proxy() {
#if __CUDA_ARCH__ >= 900
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

// Bulk copies need sm_90, and addresses and sizes that are multiples of 16. The barrier that loads report to must
// expect their bytes; that is also one arrival.
DEVICE void barrier_expect(unsigned barrier, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}
DEVICE void bulk_load(unsigned to, const void* from, unsigned bytes, unsigned barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
               "l"(from), "r"(bytes), "r"(barrier)
               : "memory");
}

// The host describes a tensor and the size of a box in it. What lies outside the tensor loads as zeros.
struct alignas(128) TensorMap {
  unsigned char opaque[128];
};
DEVICE void tensor_load(unsigned to, const TensorMap* map, int c, int w, int h, int d, int n, unsigned barrier) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4, %5, %6}], "
      "[%7];" ::"r"(to),
      "l"(map), "r"(c), "r"(w), "r"(h), "r"(d), "r"(n), "r"(barrier)
      : "memory");
}

DEVICE void bulk_store(void* to, unsigned from, unsigned bytes) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to), "r"(from), "r"(bytes)
               : "memory");
}
DEVICE void bulk_commit() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }
// Returns once all but this thread's latest `Pending` groups of stores have read their shared memory.
template <int Pending>
DEVICE void bulk_wait() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

// ---- Tensor cores. Every instruction multiplies over 32 bytes of K.

// ldmatrix is not volatile, so that the compiler merges equal loads. Pass its address through `fresh` after waiting
// for the data, or a load could move ahead of the wait.
DEVICE unsigned fresh(unsigned address) {
  asm volatile("" : "+r"(address)::"memory");
  return address;
}
// Keeps a constant that is added later out of the address, where it would hide that two loads are equal.
DEVICE unsigned opaque(unsigned address) {
  asm("" : "+r"(address));
  return address;
}
DEVICE uint2 load_two_matrices(unsigned row) {
  uint2 m;
  asm("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];" : "=r"(m.x), "=r"(m.y) : "r"(row));
  return m;
}
DEVICE uint4 load_four_matrices(unsigned row) {
  uint4 m;
  asm("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
      : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
      : "r"(row));
  return m;
}

// d[0..3] += a * b for a 16 x 8 tile; the first argument only picks the operands' type.
#define CONVFUSE_MMA(Type, shape_and_types)                                                                   \
  DEVICE void mma(Type, float* d, uint4 a, uint2 b) {                                                         \
    asm volatile("mma.sync.aligned." shape_and_types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                                             \
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));                               \
  }
CONVFUSE_MMA(Tf32, "m16n8k8.row.col.f32.tf32.tf32.f32")
CONVFUSE_MMA(Half, "m16n8k16.row.col.f32.f16.f16.f32")
CONVFUSE_MMA(BFloat16, "m16n8k16.row.col.f32.bf16.bf16.f32")

// d[0 .. Columns / 2) = the sum of a[i] * b[i] (+ d) for a 64 x Columns tile, from descriptors of K-major operands.
// The instruction names each register, so a kernel brings the definitions that it needs, under
// __CUDA_ARCH__. One statement for several instructions halves the time to compile.
template <class Type, int Columns, int Count>
DEVICE void wgmma(float* d, const unsigned long long* a, const unsigned long long* b, bool accumulate);

DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int Pending>
DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}
// Keeps the compiler from moving uses of an accumulator across a wgmma fence or wait.
DEVICE void pin(float& accumulator) { asm volatile("" : "+f"(accumulator)::"memory"); }

#endif
