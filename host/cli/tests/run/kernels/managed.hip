// Variables that HIP's runtime would allocate.

__attribute__((managed)) unsigned total = 40;
__attribute__((managed)) unsigned last;

__attribute__((global)) void add(unsigned *out, unsigned term) {
  last += term;
  *out = total += last;
}
