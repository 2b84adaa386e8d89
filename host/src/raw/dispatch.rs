//! Launching a kernel by its metadata: on a queue, or as a packet.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use aqlrt_abi::wire::{Attributes, Gives, Sizes};
use aqlrt_abi::{Grid, KernelDispatch};
use bytemuck::NoUninit;

use super::{ModuleKernel, arguments};
use crate::args::Lowering;
use crate::backend::ArgBytes;
use crate::backend::aql::KernargBlock;
#[cfg(feature = "capture")]
use crate::capture::{Recording, Subject, Taken};
use crate::code::Takes;
use crate::error::bail;
use crate::memory::{Access, Use};
use crate::runtime::Core;
use crate::session::{LoadedKernel, Session};
use crate::{Launch, Queue, Result, Slice, SliceMut};

/// Collects the explicit arguments of a launch, in order. It borrows their buffers for `'b`.
///
/// The arguments are checked against the kernel's metadata for their count, sizes and kinds. Hidden
/// arguments, LDS, scratch and a stack are provided as the kernel declares them.
#[derive(Clone)]
#[must_use]
pub struct DispatchBuilder<'b> {
    kernel: ModuleKernel,
    grid: Grid,
    stack: Option<usize>,
    args: Vec<Given>,
    buffers: PhantomData<&'b mut ()>,
}

#[derive(Clone)]
enum Given {
    Bytes(Gives, Vec<u8>),
    /// With the alignment of its elements.
    Buffer(
        Access,
        Arc<Core>,
        Result<Use>,
        #[cfg_attr(not(feature = "capture"), allow(dead_code))] usize,
    ),
    Lds(usize),
}

/// A launch that has passed its checks.
struct Checked {
    kernel: Arc<LoadedKernel>,
    /// `None` if the grid is empty.
    sizes: Option<Sizes>,
    explicit: ArgBytes,
}

/// A kernel's arguments, explicit and hidden, in memory that its GPU can read.
///
/// Keep it until every packet made from it has completed. It keeps its module loaded.
pub struct Dispatch {
    packet: KernelDispatch,
    _arguments: KernargBlock,
    _kernel: ModuleKernel,
}

impl<'b> DispatchBuilder<'b> {
    pub(super) fn new(kernel: &ModuleKernel, grid: Grid) -> Self {
        Self {
            kernel: kernel.clone(),
            grid,
            stack: None,
            args: Vec::new(),
            buffers: PhantomData,
        }
    }

    fn with(mut self, given: Given) -> Self {
        self.args.push(given);
        self
    }

    pub(crate) fn with_range<T>(self, range: Slice<'b, T>, access: Access) -> Self {
        let core = Arc::clone(&range.buffer.core);
        self.with(Given::Buffer(
            access,
            core,
            range.claim(access),
            align_of::<T>(),
        ))
    }

    /// Adds a value. An [`Address`](super::Address) or a handle will also do for a pointer.
    pub fn arg<T: NoUninit>(self, value: T) -> Self {
        let bytes = bytemuck::bytes_of(&value).to_vec();
        self.with(Given::Bytes(Gives::of::<T>(), bytes))
    }

    /// Adds a value whose size is known only at run time.
    pub fn bytes(self, value: &[u8]) -> Self {
        self.with(Given::Bytes(Gives::Value, value.to_vec()))
    }

    /// Adds a pointer to a buffer, or to a range of one, that the kernel only reads.
    pub fn buffer<T: 'b>(self, range: impl Into<Slice<'b, T>>) -> Self {
        self.with_range(range.into(), Access::Read)
    }

    /// Adds a pointer to a buffer, or to a range of one, that the kernel may write.
    pub fn buffer_mut<T: 'b>(self, range: impl Into<SliceMut<'b, T>>) -> Self {
        self.with_range(range.into().range, Access::Write)
    }

    /// Adds the two arguments that a Rust kernel's `&[T]` is: a pointer and a length.
    pub fn slice<T: 'b>(self, range: impl Into<Slice<'b, T>>) -> Self {
        let range = range.into();
        self.buffer(range).arg(range.len())
    }

    /// The same for a slice that it may write, such as an `Each<T>`.
    pub fn slice_mut<T: 'b>(self, range: impl Into<SliceMut<'b, T>>) -> Self {
        let range = range.into();
        let len = range.len();
        self.buffer_mut(range).arg(len)
    }

    /// Adds an OpenCL `local` pointer, to `bytes` of LDS. They follow what the grid asks for.
    pub fn lds(self, bytes: usize) -> Self {
        self.with(Given::Lds(bytes))
    }

    /// Gives each work-item `bytes` of stack, from 1 to 122,880, if the compiler could not bound it.
    /// The default is 4,096, or what its `#[kernel]` says. Code object version 4 gives at least 16,384.
    pub fn stack(mut self, bytes: usize) -> Self {
        self.stack = Some(bytes);
        self
    }

    /// Launches it on `queue` as a typed launch would be: in order, after other work on its buffers,
    /// and keeping them and its module until it ends. An empty grid launches nothing.
    ///
    /// # Errors
    /// Nothing runs if the arguments or the grid are not what the kernel takes, the queue or a buffer
    /// is another GPU's, or the kernel calls a host function that nobody serves.
    ///
    /// # Safety
    /// With this grid and these arguments the kernel stays within its buffers, writes only those that
    /// were added as `_mut`, and uses any other address rightly.
    pub unsafe fn launch(self, queue: &Queue) -> Result<Launch> {
        self.lower(queue, |session, sizes, lowering| {
            queue.submit(session, sizes, lowering)
        })
    }

    /// As [`launch`](Self::launch), keeping what it takes to run it again, as [`Queue::capture`] does.
    ///
    /// # Errors
    /// As for those two; or the module was [opened](super::Module::open) from a file that has changed.
    ///
    /// # Safety
    /// As for `launch`. Nothing else uses the variables of a foreign module until the queue is done.
    #[cfg(feature = "capture")]
    pub unsafe fn capture(self, queue: &Queue) -> Result<Recording> {
        self.lower(queue, |session, sizes, lowering| {
            let take = |(index, given): (usize, &Given)| match given {
                Given::Bytes(Gives::Address, bytes) if bytes[..] != [0; 8] => {
                    Err(Subject::refuse_raw_pointer(self.kernel.name(), index))
                }
                Given::Bytes(_, bytes) => Ok(Taken::Value(bytes.clone())),
                Given::Buffer(.., used, alignment) => Ok(Taken::Buffer(used.clone()?, *alignment)),
                Given::Lds(bytes) => Ok(Taken::Lds(*bytes)),
            };
            let subject = Subject {
                module: Arc::clone(&self.kernel.unit),
                kernel: Arc::clone(&self.kernel.loaded),
                sizes,
                lds: self.grid.lds(),
                stack: self.stack,
                arguments: Result::from_iter(self.args.iter().enumerate().map(take))?,
            };
            Recording::start(queue, session, &subject, lowering)
        })
    }

    /// Checks it for `queue`, and has `submit` launch it.
    fn lower<R>(
        &self,
        queue: &Queue,
        submit: impl FnOnce(&Arc<Session>, Option<Sizes>, &mut Lowering<'_>) -> Result<R>,
    ) -> Result<R> {
        let (module, gpu) = (&self.kernel.module, &queue.gpu);
        let Checked {
            kernel,
            sizes,
            explicit,
        } = self.check()?;
        let (session, name) = (gpu.core.session(), &self.kernel.loaded.info.name);
        if !Arc::ptr_eq(&module.gpu.core, &gpu.core) || module.gpu.id != gpu.id {
            bail!(
                InvalidInput,
                "cannot launch `{name}` on this queue: its module is on another GPU or runtime; \
                 load it on the queue's {gpu}"
            );
        }
        if kernel.has_steward() && !Arc::ptr_eq(&session, &module.session) {
            return Err(self.kernel.cut_off());
        }
        let mut lowering = Lowering::new(gpu, &session, kernel);
        for given in &self.args {
            if let Given::Buffer(_, core, used, _) = given {
                lowering.claim(core, used.clone()?)?;
            }
        }
        lowering.root.args = explicit;
        let code = Arc::clone(&self.kernel.unit);
        lowering.root.claims.kept.push(code);
        submit(&session, sizes, &mut lowering)
    }

    /// Writes the arguments out, for a packet. Nothing then keeps the buffers or orders their uses.
    ///
    /// # Errors
    /// The arguments or the grid are not what the kernel takes, the grid is empty, or the kernel calls
    /// a host function that nobody serves.
    pub fn finish(self) -> Result<Dispatch> {
        let aql = self.kernel.module.gpu.core.aql("dispatch packets")?;
        self.kernel.check_host_calls()?;
        let checked = self.check()?;
        let info = &checked.kernel.info;
        let Some(sizes) = checked.sizes else {
            bail!(
                InvalidInput,
                "a packet cannot run `{}` over an empty grid; leave it out",
                info.name
            );
        };
        let arguments = KernargBlock::new(&aql, checked.kernel.gpu, info)?;
        Ok(Dispatch {
            // SAFETY: it is new.
            packet: unsafe { arguments.fill(info, sizes, &checked.explicit) },
            _arguments: arguments,
            _kernel: self.kernel,
        })
    }

    fn check(&self) -> Result<Checked> {
        let kernel = self.with_its_stack()?;
        let info = &kernel.info;
        arguments::check(info, self.args.iter().map(Given::kind_and_size))?;
        let mut explicit = ArgBytes::from_elem(0, info.explicit_bytes());
        let static_lds = info.target.group_bytes as usize;
        let mut lds_end = static_lds.saturating_add(self.grid.lds());
        for (declared, given) in info.explicit.iter().zip(&self.args) {
            let place = &mut explicit[declared.bytes.clone()];
            match (given, declared.takes) {
                (Given::Bytes(_, bytes), _) => place.copy_from_slice(bytes),
                (Given::Buffer(.., used, _), _) => {
                    place.copy_from_slice(bytemuck::bytes_of(&used.clone()?.address()));
                }
                (Given::Lds(bytes), Takes::Lds { align }) => {
                    let start = lds_end.checked_next_multiple_of(align as usize);
                    let start = start.unwrap_or(usize::MAX);
                    (place.iter_mut().zip(start.to_le_bytes())).for_each(|(to, byte)| *to = byte);
                    lds_end = start.saturating_add(*bytes);
                }
                (Given::Lds(_), _) => unreachable!("the kinds have been checked"),
            }
        }
        let sizes = info.sizes(self.grid.with_lds(lds_end - static_lds))?;
        Ok(Checked {
            kernel,
            sizes,
            explicit,
        })
    }

    fn with_its_stack(&self) -> Result<Arc<LoadedKernel>> {
        let (kernel, most) = (&self.kernel.loaded, Attributes::MAX_STACK_BYTES);
        let Some(bytes) = self.stack else {
            return Ok(Arc::clone(kernel));
        };
        if !(1..=most as usize).contains(&bytes) {
            bail!(
                InvalidInput,
                "cannot give `{}` a stack of {bytes} bytes; ask for 1 to {most}",
                kernel.info.name
            );
        }
        (self.kernel.module.gpu.core).aql("stacks that are sized at a launch")?;
        Ok(kernel.adjusted(|info| info.set_stack(bytes.next_multiple_of(16) as u32)))
    }
}

impl Given {
    fn kind_and_size(&self) -> (Gives, usize) {
        match self {
            Self::Bytes(gives, bytes) => (*gives, bytes.len()),
            Self::Buffer(Access::Read, ..) => (Gives::Input, size_of::<u64>()),
            Self::Buffer(Access::Write, ..) => (Gives::Output, size_of::<u64>()),
            Self::Lds(bytes) => (Gives::Lds, *bytes),
        }
    }
}

impl Dispatch {
    /// Its packet, with system-scope fences, no barrier bit and no completion signal.
    pub fn packet(&self) -> KernelDispatch {
        self.packet
    }
}

impl fmt::Debug for DispatchBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DispatchBuilder")
            .field("kernel", &self.kernel)
            .field("grid", &self.grid)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Dispatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Dispatch").field(&self.packet).finish()
    }
}
