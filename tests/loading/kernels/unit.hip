// Each kernel stores a number of its own. UNIT tells this file's translation units apart.

#define JOIN(a, b) a##b
#define OF_UNIT(name, unit) JOIN(name, unit)

__device__ unsigned OF_UNIT(count_, UNIT) = 100 + UNIT;

extern "C" __global__ void OF_UNIT(unit_, UNIT)(unsigned *out) { *out = OF_UNIT(count_, UNIT); }

static __global__ void own(unsigned *out) { *out = 200 + UNIT; }

template <unsigned N> __global__ void shared(unsigned *out) { *out = N; }

template <unsigned N> static __global__ void own_template(unsigned *out) { *out = N + UNIT; }

void *OF_UNIT(used_, UNIT)[] = {(void *)own, (void *)shared<7>, (void *)own_template<300>};
