//! What can go wrong.

use std::fmt;
use std::sync::Arc;

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call or a launch failed. Its text names the thing, the cause and the remedy.
#[derive(Clone)]
pub struct Error(Arc<Details>);

struct Details {
    kind: ErrorKind,
    message: String,
    panic: Option<KernelPanic>,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument or a setting is wrong. Nothing was done.
    InvalidInput,
    /// The back end or the GPU cannot do this. Nothing was done.
    Unsupported,
    /// A code object is malformed, or has no code for the GPU.
    Load,
    /// Memory, frames, or the room in a ring or the backlog ran out.
    Exhausted,
    /// A kernel panicked: see [`Error::kernel_panic`].
    Panic,
    /// A host function has no handler, its handler failed, or a packet for the host was malformed.
    HostCall,
    /// A GPU stopped a queue: for a bad access, instruction or packet.
    Fault,
    /// A handler tried to wait for work that waits for it. Nothing was done.
    Deadlock,
    /// A wait ran out of time. The work goes on.
    Timeout,
    /// The runtime was dropped while the work was in flight.
    Shutdown,
    /// The vendor's library or the operating system failed, or is missing.
    System,
    /// The host [cancelled](crate::Launch::cancel) the launch.
    Cancelled,
}

/// Where and why a kernel panicked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelPanic {
    /// The message. It is empty if it needs formatting and the build left that out.
    pub message: String,
    /// The source file.
    pub file: String,
    /// The line in that file.
    pub line: u32,
    /// The column in that line.
    pub column: u32,
    /// The kernel, which may be a descendant of the one that the host launched.
    pub kernel: String,
    /// The index of its GPU.
    pub gpu: usize,
    /// The workgroup's id.
    pub workgroup: [u32; 3],
    /// The work-item's id within its workgroup.
    pub work_item: [u32; 3],
    /// The work-item's lane within its wave.
    pub lane: u32,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        let panic = None;
        Self(Arc::new(Details {
            kind,
            message,
            panic,
        }))
    }

    pub(crate) fn from_panic(panic: KernelPanic) -> Self {
        Self(Arc::new(Details {
            kind: ErrorKind::Panic,
            message: panic.to_string(),
            panic: Some(panic),
        }))
    }

    /// The same error, after some words on what it stopped.
    pub(crate) fn context(&self, context: impl fmt::Display) -> Self {
        Self(Arc::new(Details {
            kind: self.kind(),
            message: format!("{context}: {self}"),
            panic: self.0.panic.clone(),
        }))
    }

    /// Its class.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The panic, if that is what it is.
    pub fn kernel_panic(&self) -> Option<&KernelPanic> {
        self.0.panic.as_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// The text, since this is what `unwrap` and a failing `main` show.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl fmt::Display for KernelPanic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = match self.message.as_str() {
            "" => "(to see its message, build with `Kernels::format_panics(true)`)",
            message => message,
        };
        write!(
            f,
            "kernel `{}` on GPU {} panicked at {}:{}:{}: {message} \
             (workgroup {:?}, work-item {:?}, lane {})",
            self.kernel,
            self.gpu,
            self.file,
            self.line,
            self.column,
            self.workgroup,
            self.work_item,
            self.lane
        )
    }
}

/// An [`Error`] of the named kind, with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)*) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)*))
    };
}

/// Returns such an error.
macro_rules! bail {
    ($($error:tt)*) => {
        return Err($crate::error::error!($($error)*))
    };
}

pub(crate) use {bail, error};
