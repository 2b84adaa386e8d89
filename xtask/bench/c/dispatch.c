// The twin of `link` in src/dispatch.rs, by HSA's plain protocol: each lane launches for itself.
// It trusts its grid, and it never uses a cell twice, so it need not learn when one is free.

#include "hsa.h"

struct target {
  u64 kernel;
  GLOBAL struct queue *queue;
  GLOBAL struct signal *tree;
  // One for each packet that the queue will ever hold.
  GLOBAL struct cell *cells;
};

struct cell {
  const GLOBAL struct target *target;
  u32 left;
  GLOBAL u64 *tally;
  struct implicit sizes;
  u64 offsets[5], dimensions, unused[23];
} __attribute__((aligned(64)));

_Static_assert(__builtin_offsetof(struct cell, dimensions) - __builtin_offsetof(struct cell, sizes) == 64, "");
_Static_assert(sizeof(struct cell) == 320, "host/dispatch/costs.rs has this size too");

enum { WORKGROUP = 32 };

KERNEL link(const GLOBAL struct target *target, u32 left, GLOBAL u64 *tally) {
  u32 lanes = SIZE(x);
  __scoped_atomic_fetch_add(tally, lanes, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
  if (!left) return;
  int is_last = ID(x) + 1 == lanes;
  u32 items = is_last ? lanes : 1;

  struct target to = *target;
  u32 size = to.queue->size;
  GLOBAL struct packet *slots = to.queue->ring;
  GLOBAL struct signal *doorbell = to.queue->doorbell;
  __atomic_fetch_add(&to.tree->value, 1, __ATOMIC_RELAXED);
  u64 id = __atomic_fetch_add(&to.queue->write_index, 1, __ATOMIC_RELAXED);
  await_room(to.queue, size, id + 1);

  GLOBAL struct cell *cell = &to.cells[id];
  cell->target = target;
  cell->left = is_last ? left - 1 : 0;
  cell->tally = tally;
  cell->sizes = (struct implicit){{items / WORKGROUP, 1, 1}, {WORKGROUP, 1, 1}, {items % WORKGROUP}};
  for (int word = 0; word < 5; word++) cell->offsets[word] = 0;
  cell->dimensions = 1;
  for (int word = 0; word < 23; word++) cell->unused[word] = 0;

  struct packet packet = {KERNEL_DISPATCH | SYSTEM_FENCES | 1 << 16, WORKGROUP | 1 << 16,
                          {1 | (u64)items << 32, 1 | 1ul << 32, 0, to.kernel, (u64)cell, 0, (u64)to.tree}};
  publish(&slots[id & (size - 1)], packet);
  ring(doorbell, id);
}
