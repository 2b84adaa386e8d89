//! The kinds of kernel parameter, which make up [`Params`](super::Kernel::Params). They have no lifetimes or
//! device types, so that the host can name them.

tags! {
    /// A scalar or a raw handle.
    Value;
    /// A struct or an array.
    Copies;
    /// A `*const` pointer.
    Pointer;
    /// A `*mut` pointer.
    PointerMut;
    /// A slice that the tree only reads.
    Reads;
    /// A slice that the tree has to itself.
    Writes;
    /// The same, as atomics.
    Updates;
    /// The same, as rows of a width that the launcher gives.
    WritesRows;
    /// A launcher of this kernel.
    Launches;
    /// A table of those.
    LaunchesAny;
    /// A range that the tree has to itself, and that only its own GPU's kernels touch.
    Passes;
}
