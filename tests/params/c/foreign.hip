namespace maths {
template <typename T> __attribute__((global)) void negate(T *value, unsigned long len) {
  if (len) *value = -*value;
}
template __attribute__((global)) void negate(int *, unsigned long);
template __attribute__((global)) void negate(float *, unsigned long);
}
