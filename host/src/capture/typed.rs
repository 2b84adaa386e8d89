//! Capturing a typed launch.

use aqlrt_abi::typed::{Kernel, Shape};

use super::subject::refusal;
use super::{Recording, Subject, Taken};
use crate::args::{Lowering, Note};
use crate::code::Explicit;
use crate::{Args, Queue, Result};

impl Queue {
    /// As [`launch`](Self::launch), keeping what it takes to [run it again](crate::capture). This
    /// waits for the queue's earlier work and for the writers of the buffers, but not for the kernel.
    ///
    /// # Errors
    /// As for `launch` and [`download`](Self::download). Also, as
    /// [`Unsupported`](crate::ErrorKind::Unsupported) and before it runs, if the launch depends on more
    /// than values and buffers: on raw pointers or handles, launchers, atomics that the host shares,
    /// host functions, or addresses within its data.
    pub fn capture<K: Kernel>(
        &self,
        shape: K::Shape,
        args: impl Args<K::Params>,
    ) -> Result<Recording> {
        let session = self.gpu.core.session();
        let (kernel, sizes) = self.shaped::<K>(&session, shape)?;
        let mut lowering = Lowering::of::<K>(&self.gpu, &session, kernel.clone());
        lowering.notes = Some(Vec::new());
        args.lower(&mut lowering)?;
        let take = |(index, declared)| taken(&lowering, index, declared);
        let arguments = kernel.info.explicit.iter().enumerate().map(take);
        // A Rust kernel's code says what stack it wants, and a foreign one's signature does.
        let (module, stack) = if K::IS_FOREIGN {
            let units = session.bound_units::<K>(self.gpu.id)?;
            (units.find(K::NAME)?.unit.clone(), K::ATTRIBUTES.stack)
        } else {
            (session.module(self.gpu.id, K::code())?, None)
        };
        let subject = Subject {
            arguments: arguments.collect::<Result<_>>()?,
            module,
            kernel,
            sizes,
            lds: shape.grid().lds(),
            stack: stack.map(|bytes| bytes as usize),
        };
        Recording::start(self, &session, &subject, &mut lowering)
    }
}

fn taken(lowering: &Lowering<'_>, index: usize, declared: &Explicit) -> Result<Taken> {
    let (root, mut notes) = (&lowering.root, lowering.notes.iter().flatten());
    let name = &root.kernel.info.name;
    match notes.find(|(offset, _)| *offset == declared.bytes.start) {
        Some((_, Note::Buffer(used, alignment))) => Ok(Taken::Buffer(used.clone(), *alignment)),
        Some((_, Note::Raw)) => Err(Subject::refuse_raw_pointer(name, index)),
        Some((_, Note::Live(what))) => Err(refusal(
            name,
            format_args!("argument {index} is {what}; a capture holds only values and buffers"),
        )),
        None => {
            let byte = |at| root.args.get(at).copied().unwrap_or(0);
            Ok(Taken::Value(declared.bytes.clone().map(byte).collect()))
        }
    }
}
