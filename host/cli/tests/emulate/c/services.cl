// OpenCL's printf writes to a buffer that the runtime reads afterwards.

kernel void prints(global int *out, int wanted) {
  if (wanted)
    printf("%d\n", wanted);
  *out = 7;
}

kernel void strays(ulong address, int wanted) {
  if (wanted)
    printf("%d\n", wanted);
  *(global int *)address = 7;
}
