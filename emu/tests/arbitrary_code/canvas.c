// Loads every register from memory, and runs into whatever the test has written at `slot`.

SHARED u32 lds[2048];

// `scalars` has 128 words, and `vectors` 256 for each lane.
KERNEL canvas(GLOBAL u32 *scalars, GLOBAL u32 *vectors) {
  u32 stack[256];
  __asm__ volatile(
      ".set first, 0\n"
      ".rept 64\n"
      "  global_load_b128 v[252 - first:255 - first], v0, s[104:105] offset:4 * (252 - first)\n"
      "  .set first, first + 4\n"
      ".endr\n"
      ".set first, 0\n"
      ".rept 13\n"
      "  s_load_b256 s[96 - first:103 - first], s[0:1], 4 * (96 - first)\n"
      "  .set first, first + 8\n"
      ".endr\n"
      "s_waitcnt 0\n"
      "s_mov_b64 vcc, s[102:103]\n"
      "s_mov_b32 m0, s100\n"
      "slot:\n"
      ".rept 96\n s_nop 0\n .endr\n"
      ".size slot, . - slot\n"
      ".rept 3\n s_endpgm\n .endr\n"
      :
      : "{s[0:1]}"(scalars), "{s[104:105]}"(vectors), "{v0}"(LOCAL_ID % 64 * 1024), "v"(lds),
        "v"((__attribute__((address_space(5))) u32 *)stack)
      : "v255", "vcc", "memory");
}
