// What the kernels in C share. Layouts are those of hsa.h, amd_hsa_queue.h and amd_hsa_signal.h,
// which need a C library, and of the implicit arguments in LLVM's AMDGPU guide.

typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;

#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define GLOBAL __attribute__((address_space(1)))
#define CONSTANT __attribute__((address_space(4)))
#define INLINE static inline __attribute__((always_inline))

struct implicit {
  u32 full_groups[3];
  u16 group_size[3], remainder[3];
};

#define IMPLICIT ((const CONSTANT struct implicit *)__builtin_amdgcn_implicitarg_ptr())
enum { AXIS_x, AXIS_y, AXIS_z };
#define GROUP_SIZE(a) ((u32)IMPLICIT->group_size[AXIS_##a])
#define ID(a) (__builtin_amdgcn_workgroup_id_##a() * GROUP_SIZE(a) + __builtin_amdgcn_workitem_id_##a())
#define SIZE(a) (IMPLICIT->full_groups[AXIS_##a] * GROUP_SIZE(a) + IMPLICIT->remainder[AXIS_##a])

struct signal {
  long kind;
  union {
    u64 value;
    GLOBAL u64 *hardware_doorbell;
  };
  GLOBAL u64 *mailbox;
  u32 event;
} __attribute__((aligned(64)));

struct packet {
  u32 first_word, second_word;
  u64 rest[7];
} __attribute__((aligned(64)));

struct queue {
  u64 type_and_features;
  GLOBAL struct packet *ring;
  GLOBAL struct signal *doorbell;
  u32 size, unused0[7];
  u64 write_index, unused1[8], read_index;
} __attribute__((aligned(64)));

_Static_assert(__builtin_offsetof(struct queue, write_index) == 56, "");
_Static_assert(__builtin_offsetof(struct queue, read_index) == 128, "");

enum { USER_SIGNAL = 1, KERNEL_DISPATCH = 2, AGENT_DISPATCH = 4, SYSTEM_FENCES = 2 << 9 | 2 << 11 };
enum { INTERRUPT = 1 };

// Waits until the consumer has left the slots of all ids below `end`.
INLINE void await_room(GLOBAL struct queue *queue, u32 size, u64 end) {
  while ((long)(end - __atomic_load_n(&queue->read_index, __ATOMIC_ACQUIRE)) > (long)size)
    __builtin_amdgcn_s_sleep(3);
}

INLINE void publish(GLOBAL struct packet *slot, struct packet packet) {
  slot->second_word = packet.second_word;
  for (int word = 0; word < 7; word++) slot->rest[word] = packet.rest[word];
  __atomic_store_n(&slot->first_word, packet.first_word, __ATOMIC_RELEASE);
}

// Rings a soft queue. All active lanes pass the same doorbell.
INLINE void ring_user_signal(GLOBAL struct signal *doorbell, u64 id) {
  GLOBAL u64 *mailbox = doorbell->mailbox;
  u32 event = doorbell->event;
  __atomic_store_n(&doorbell->value, id, __ATOMIC_RELEASE);
  if (!mailbox) return;
  __atomic_store_n(mailbox, event, __ATOMIC_RELEASE);
  __atomic_thread_fence(__ATOMIC_RELEASE);
  __builtin_amdgcn_s_sendmsg(INTERRUPT, __builtin_amdgcn_readfirstlane(event) & 0xffffff);
}

// Rings any queue.
INLINE void ring(GLOBAL struct signal *doorbell, u64 id) {
  if (doorbell->kind == USER_SIGNAL) ring_user_signal(doorbell, id);
  else __atomic_store_n(doorbell->hardware_doorbell, id, __ATOMIC_RELEASE);
}
