//! The macros of `aqlrt-device`, which documents them. Use them through that crate.

mod codec;
mod entry;
mod family;
mod foreign;
mod host_fn;
mod kernel;
mod lds;
mod lifetimes;
mod options;
mod print;
mod signature;

use aqlrt_abi::wire::print::Stream;
use proc_macro::TokenStream;

/// Makes a function a kernel, and a type of the same name by which to launch it.
///
/// `#[kernel]` runs once for each work-item of a grid. `#[kernel(single)]` runs once, and its
/// launch takes `()` in place of a grid. An `unsafe fn` takes either inside an `Unchecked`.
///
/// | Option | Meaning |
/// |---|---|
/// | `workgroup = 256`, `workgroup = [16, 16]` | Its one workgroup size, which `Grid::of` takes. A launch with another is refused |
/// | `stack = 16384` | Bytes of stack for each work-item, where the compiler cannot bound it. The default is 4096 |
/// | `for T in [f32, f64]`, `for N in [4, 8]` | The arguments of a generic parameter. Each combination is a kernel, such as `name<f32, 4>` |
/// | `extern`, `extern = "symbol"` | It has no body: another compiler built it, and `Runtime::bind` gives its code. A slice is a pointer and a `size_t` there |
///
/// A size can be any constant expression, and can use the generic parameters.
///
/// | Parameter | Allowed in | The host passes | A kernel passes |
/// |---|---|---|---|
/// | an integer, a float, a raw handle, `[T; N]` where `T: Pod` | any | the value | the value |
/// | `ByValue<T>`, where `T: Pod` | any | the `T` | `ByValue(value)` |
/// | `&[T]`, where `T: Pod` | any | `&Buffer<T>` | `&[T]` |
/// | `&[AtomicU32]`, and the other 32- and 64-bit atomics | any | `&mut Buffer<u32>` | the same slice |
/// | `&[Atomic<T>]` | any | `&mut Buffer<T>` | the same slice |
/// | `Each<T>`, `PerGroup<T>` | grid kernels | `&mut Buffer<T>` | `&mut [T]` |
/// | `Tiles<T, W, H>` | grid kernels | `(&mut Buffer<T>, width)` | `(&mut [T], width)` |
/// | `&mut [T]` | `single` kernels | `&mut Buffer<T>` | `&mut [T]` |
/// | `Remote<T>` | `single` kernels | `&mut Buffer<T>` | a `Remote<T>` |
/// | `Launcher<K>` | any | `Launcher<K>` | the same launcher |
/// | `Launchers<K>` | any | `&[Launcher<K>]` | the same launchers |
/// | `*const T`, `*mut T` | any | `&Buffer<T>`, `&mut Buffer<T>`, or an `Address` | the pointer |
///
/// There may be up to 24, of 704 bytes in all. They borrow for the life of the launch and its
/// descendants; name that lifetime, as in `fn plan<'t>(…)`, or leave it out.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(kernel::expand(options.into(), item.into()))
}

/// Declares a function that kernels call and the host runs, and a type of the same name by which
/// the host serves it.
///
/// Write a signature with no body. The lanes of a wave that call together share one packet, and
/// wait until the host has answered them all.
///
/// | Can be | Types |
/// |---|---|
/// | either | numbers, `bool`, `char`, and arrays, structs and enums without padding |
/// | a parameter | `&[T]`, `&str`, `&mut [T]`, `&mut Out<[T]>`, `&mut Out<str>` |
/// | the result | `Lent<T>`; and tuples, `Option`s and `Result`s of results, written out in full |
///
/// Unless it has a `&mut` parameter, `name::start(…)` returns a `Pending` to wait on later, and
/// `name::post(…)` wants no result.
#[proc_macro_attribute]
pub fn host_fn(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(host_fn::expand(options.into(), item.into()))
}

/// Prints a line to the host's standard output, with the standard macro's syntax.
///
/// Each calling lane prints its own line, whole, and the lanes of a wave share one packet. Numbers,
/// `bool`, `char`, slices of those, strings and pointers are formatted by the host, at any length.
/// Other types are formatted on the GPU, which takes registers and a stack, into at most 1,024
/// bytes for each statement. Under a foreign launcher, and on the host, nothing is printed.
#[proc_macro]
pub fn println(input: TokenStream) -> TokenStream {
    print::expand(Stream::Stdout, "\n", input.into()).into()
}

/// As [`println!`], with no newline. Other lanes' text may come between two statements.
#[proc_macro]
pub fn print(input: TokenStream) -> TokenStream {
    print::expand(Stream::Stdout, "", input.into()).into()
}

/// As [`println!`], to the host's standard error.
#[proc_macro]
pub fn eprintln(input: TokenStream) -> TokenStream {
    print::expand(Stream::Stderr, "\n", input.into()).into()
}

/// As [`print!`], to the host's standard error.
#[proc_macro]
pub fn eprint(input: TokenStream) -> TokenStream {
    print::expand(Stream::Stderr, "", input.into()).into()
}

/// Declares LDS of a fixed shape, and gives a reference to its cells, zeroed: `lds!([[f32; 16]; 16])`
/// is a `&[[Cell<f32>; 16]; 16]`.
///
/// Like a barrier, the whole workgroup must reach it; otherwise the cells may hold anything. Each
/// `lds!` in the source has its own memory, and zeroes it whenever it runs. A kernel that needs more
/// LDS than its target has fails to build.
#[proc_macro]
pub fn lds(shape: TokenStream) -> TokenStream {
    finish(lds::expand(shape.into()))
}

fn finish(expansion: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    expansion
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
