// Kernels with names of the kinds that libraries have.

namespace std {
template <class T, unsigned long N> struct array { T at[N]; };
template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <class T> struct is_small { static constexpr bool value = sizeof(T) < 8; };
}

struct Point { float x; void move(int) const; };
typedef float float4 __attribute__((ext_vector_type(4)));
template <int...> struct Sequence {};
template <class> struct Box {};
__device__ void helper(int) {}

__global__ void scalars(bool, signed char, unsigned long long, __int128, _Float16, __bf16, float4) {}

__global__ void pointers(const volatile int *const *, void (*)(int, ...), int (*)[2][3], float Point::*,
                         void (Point::*)(int) const, __attribute__((address_space(1))) char *) {}

namespace lib {
namespace {
template <int N, class F, class A> __global__ void each(int, F, A) {}
}

template <class... Ts> __global__ void packs(int, const Ts *..., Box<Ts &&>...) {}

template <class T> __global__ typename std::enable_if<std::is_small<T>::value>::type small(T *) {}

template <int N, typename std::enable_if<(N > 2) && !(N % 2), int>::type = 0> __global__ void even(Sequence<N, N + 1, -N>) {}

template <template <class> class Outer, auto Value, void (*Function)(int)> __global__ void kinds(Outer<Box<char>>) {}

template <class T, int N> __global__ void sized(std::array<T, N * sizeof(T)>, decltype(T() + 1)) {}

template <class T> struct Launcher {
  static void *get(T &) {
    auto add = [] __device__(T a, auto b) { return a + b; };
    return (void *)each<4, decltype(add), std::array<char *, 3>>;
  }
};
}

void *used(float number) {
  struct Local {};
  static void *all[] = {
    (void *)lib::packs<>, (void *)lib::packs<float, Point>, (void *)lib::small<short>, (void *)lib::even<4>,
    (void *)lib::kinds<Box, 'a', helper>, (void *)lib::kinds<Box, nullptr, helper>, (void *)lib::sized<double, 2>,
    lib::Launcher<float>::get(number), (void *)lib::each<1, Local, Sequence<>>, (void *)lib::each<-1, int *, Box<int &>>,
  };
  return all;
}
