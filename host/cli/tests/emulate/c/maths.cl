// AMD's maths library. Each work-item takes two arguments and stores each function's value.

#define MATHS(T)                                                                                   \
  kernel void maths_##T(global const T *in, global T *out) {                                       \
    size_t id = get_global_id(0);                                                                  \
    T x = in[2 * id], y = in[2 * id + 1];                                                          \
    T values[] = {x / y,   sqrt(x), exp(y),  log(x),  pow(x, y),   sin(x),      cos(x),  tan(x),   \
                  exp2(y), log2(x), cbrt(x), tanh(y), atan2(y, x), hypot(x, y), fmod(x, y),        \
                  log1p(x)};                                                                       \
    for (int at = 0; at < 16; at++)                                                                \
      out[16 * id + at] = values[at];                                                              \
  }

MATHS(float)
MATHS(double)

kernel void places(global uint *out) {
  size_t values[] = {get_global_id(0),   get_local_id(0),   get_group_id(0),      get_work_dim(),
                     get_global_size(0), get_local_size(0), get_num_groups(0),
                     get_global_offset(0)};
  for (int at = 0; at < 8; at++)
    out[8 * get_global_linear_id() + at] = values[at];
}
