// Kernels from another compiler. They need no headers and no device library.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;

#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define CONSTANT __attribute__((address_space(4)))
#define HIDDEN(type, offset) \
  (*(const CONSTANT type *)((const CONSTANT u8 *)__builtin_amdgcn_implicitarg_ptr() + (offset)))
#define ID (__builtin_amdgcn_workgroup_id_x() * HIDDEN(u16, 12) + __builtin_amdgcn_workitem_id_x())

KERNEL nothing(void) {}

KERNEL wave_size(u32 *out) { *out = __builtin_amdgcn_wavefrontsize(); }

struct three { u8 a; u32 b; u16 c; };
struct shorts { u16 at[3]; };
struct __attribute__((aligned(16))) aligned { u64 at[2]; };

KERNEL copy_small(u8 byte, struct three three, struct shorts shorts, u64 *out) {
  u64 all[] = {byte, three.a, three.b, three.c, shorts.at[0], shorts.at[1], shorts.at[2]};
  __builtin_memcpy(out, all, sizeof all);
}

KERNEL copy_aligned(u32 first, struct aligned aligned, u32 second, unsigned __int128 wide, u64 *out) {
  u64 all[] = {first, aligned.at[0], aligned.at[1], second, (u64)wide, (u64)(wide >> 64)};
  __builtin_memcpy(out, all, sizeof all);
}

struct large { u64 at[64]; };
KERNEL take_large(struct large large, u64 *out) { *out = large.at[63]; }

KERNEL global_offset(u64 *out) {
  for (int axis = 0; axis < 3; axis++) out[axis] = HIDDEN(u64, 40 + 8 * axis);
}

KERNEL seven_hidden(u64 *out) {
  for (int word = 0; word < 7; word++) out[word] = HIDDEN(u64, 8 * word);
}

// Marks the end of its static LDS and both ends of its dynamic LDS, and reads the marks back.
#define LDS __attribute__((address_space(3)))
static volatile LDS __attribute__((loader_uninitialized)) u32 fixed[250];
extern volatile LDS u32 dynamic[];
KERNEL both_lds(u32 *out) {
  u32 bytes = HIDDEN(u32, 120), last = bytes / 4 - 1;
  fixed[249] = 1, dynamic[0] = 2, dynamic[last] = 3;
  out[0] = bytes, out[1] = fixed[249], out[2] = dynamic[0] + dynamic[last];
}

// Copies the first 32 bytes of its argument segment, whatever its metadata says that they are.
KERNEL copy_segment(u32 *out, u64 a, u64 b, u64 c) {
  for (int word = 0; word < 8; word++)
    out[word] = ((const CONSTANT u32 *)__builtin_amdgcn_kernarg_segment_ptr())[word];
}

// Reads `number` from its argument segment only once the gate is open.
KERNEL read_late(u32 number, u64 *gate, u32 *out) {
  while (!__atomic_load_n(gate, __ATOMIC_ACQUIRE)) __builtin_amdgcn_s_sleep(8);
  *out = *(const volatile CONSTANT u32 *)__builtin_amdgcn_kernarg_segment_ptr();
}

// Fills its scratch with a pattern of its own, lets other waves run, and counts what is still there.
#define SCRATCH(name, words)                                           \
  KERNEL name(u32 *intact) {                                           \
    volatile u32 own[words];                                           \
    u32 id = ID, count = 0;                                            \
    for (u32 i = 0; i < words; i++) own[(i + id) % words] = id << 12 | i; \
    __builtin_amdgcn_s_sleep(8);                                       \
    for (u32 i = 0; i < words; i++) count += own[(i + id) % words] == (id << 12 | i); \
    intact[id] = count;                                                \
  }
SCRATCH(scratch_16, 4)
SCRATCH(scratch_4096, 1024)

__attribute__((noinline)) static u32 descend(u32 depth) {
  volatile u32 frame[64];
  frame[depth % 64] = depth;
  return depth == 0 ? 0 : descend(depth - 1) + frame[depth % 64];
}
KERNEL recurse(u32 depth, u32 *out) { out[ID] = descend(depth + ID); }

KERNEL unknown_instruction(void) { __asm__ volatile(".long 0xffffffff"); }
