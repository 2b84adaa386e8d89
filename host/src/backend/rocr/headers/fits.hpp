// Whether a type of ours, spelt in C++, can stand for one of AMD's.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <amd_hsa_kernel_code.h>
#include <amd_hsa_queue.h>
#include <amd_hsa_signal.h>
#include <hsa.h>
#include <hsa_ext_amd.h>
#include <hsa_ven_amd_loader.h>
#include <hsa_ven_amd_pc_sampling.h>

template <class T> using Ptr = T*;
template <class T> using ConstPtr = const T*;
template <class T, size_t N> using Array = T[N];
template <class Result, class... Parameters> using Function = Result (*)(Parameters...);

template <class Ours, class Theirs> struct Fits;

template <class Ours, class Theirs>
constexpr bool fits = Fits<std::remove_cv_t<Ours>, std::remove_cv_t<Theirs>>::value;

template <class Ours, class Theirs> constexpr bool plain_fits() {
    if constexpr (std::is_same_v<Ours, Theirs>)
        return true;
    else if constexpr (std::is_enum_v<Theirs>)
        return std::is_same_v<Ours, std::underlying_type_t<Theirs>>;
    else if constexpr (std::is_pointer_v<Theirs>) // An address, which may be a GPU's.
        return std::is_same_v<Ours, uint64_t>;
    else // A byte stands for untyped memory, for text, and for a `bool` that may hold anything.
        return std::is_same_v<Ours, uint8_t> &&
               (std::is_void_v<Theirs> || std::is_same_v<Theirs, char> ||
                std::is_same_v<Theirs, bool>);
}

template <class Ours, class Theirs> struct Fits : std::bool_constant<plain_fits<Ours, Theirs>()> {};

template <class Ours, class Theirs>
struct Fits<Ours*, Theirs*>
    : std::bool_constant<fits<Ours, Theirs> && (std::is_const_v<Theirs> || !std::is_const_v<Ours>)> {};

template <class Ours, class Theirs, size_t N>
struct Fits<Ours[N], Theirs[N]> : std::bool_constant<fits<Ours, Theirs>> {};

template <> struct Fits<uint32_t[3], hsa_dim3_t> : std::bool_constant<sizeof(hsa_dim3_t) == 12> {};

// Lists of different lengths do not compile.
template <class Result, class... Ours, class TheirResult, class... Theirs>
struct Fits<Result(Ours...), TheirResult(Theirs...)>
    : std::bool_constant<fits<Result, TheirResult> && (fits<Ours, Theirs> && ...)> {};
