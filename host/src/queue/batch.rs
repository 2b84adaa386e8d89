//! Many launches under one doorbell.

use std::fmt;
use std::sync::Arc;

use aqlrt_abi::typed::Kernel;

use super::Queue;
use crate::args::Lowering;
use crate::error::bail;
use crate::memory::{Gatherer, Reservation, Use};
use crate::session::{Claims, Member, Session, What};
use crate::{Args, Launch, Result};

/// The most launches in one batch.
const MAX_LAUNCHES: usize = 1024;

/// The launches that one call of [`Queue::batch`] is gathering.
pub struct Batch<'q> {
    queue: &'q Queue,
    session: Arc<Session>,
    members: Vec<Member>,
    /// The uses since the last member that waits.
    unfenced: Vec<Use>,
    gatherer: Gatherer,
    reservations: Vec<Reservation>,
}

impl Queue {
    /// Submits the launches that `gather` makes as one piece of work, under one doorbell.
    ///
    /// Only its two edges have fences at system scope. Inside, a launch waits for those before it if
    /// they conflict over a buffer. Otherwise launches may overlap, with no fence between them.
    ///
    /// # Errors
    /// Those of `gather`, and then nothing runs.
    pub fn batch(&self, gather: impl FnOnce(&mut Batch<'_>) -> Result<()>) -> Result<Launch> {
        let mut batch = Batch {
            queue: self,
            session: self.gpu.core.session(),
            members: Vec::new(),
            unfenced: Vec::new(),
            gatherer: Gatherer::new(),
            reservations: Vec::new(),
        };
        gather(&mut batch)?;
        let Batch {
            session, members, ..
        } = &mut batch;
        if members.is_empty() {
            return Ok(Launch::new(&self.gpu.core, None));
        }
        let mut claims = Claims::new(What::Batch(members.len()), self.gpu.id);
        (members.iter_mut()).for_each(|member| claims.absorb(&mut member.root.claims));
        let tree = session.launch_batch(&*self.lease(session)?, members, &mut claims)?;
        Ok(Launch::new(&self.gpu.core, Some(tree)))
    }
}

impl Batch<'_> {
    /// As [`Queue::launch`]. Until the batch is submitted, neither the host nor other work
    /// can touch what it may write, or write what it reads.
    ///
    /// # Errors
    /// Also if it is the 1,025th, or takes a launcher or pinned or borrowed memory.
    pub fn launch<K: Kernel>(&mut self, shape: K::Shape, args: impl Args<K::Params>) -> Result<()> {
        let (name, (kernel, sizes)) = (K::NAME, self.queue.shaped::<K>(&self.session, shape)?);
        let mut lowering = Lowering::of::<K>(&self.queue.gpu, &self.session, kernel);
        args.lower(&mut lowering)?;
        lowering.finish()?;
        if lowering.root.claims.has_launchers {
            bail!(
                Unsupported,
                "cannot batch `{name}`: nothing in a batch would wait for its children; launch it by itself"
            );
        }
        if lowering.borrows {
            bail!(
                Unsupported,
                "cannot batch `{name}`: its pinned or borrowed memory could go back before the batch starts; use a shared buffer"
            );
        }
        if self.members.len() == MAX_LAUNCHES {
            bail!(
                InvalidInput,
                "cannot batch `{name}`: a batch holds at most {MAX_LAUNCHES} launches; make several"
            );
        }
        let (root, Some(sizes)) = (lowering.root, sizes) else {
            return Ok(());
        };
        let (uses, gatherer) = (&root.claims.uses, self.gatherer);
        (uses.iter()).try_for_each(|used| used.refuse_overtaking(Some(gatherer)))?;
        let waits =
            (uses.iter()).any(|used| self.unfenced.iter().any(|it| it.conflicts_with(used)));
        if waits {
            self.unfenced.clear();
        }
        self.unfenced.extend(uses.iter().cloned());
        (self.reservations).extend(uses.iter().filter_map(|used| used.reserve(gatherer)));
        self.members.push(Member { root, sizes, waits });
        Ok(())
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("launches", &self.members.len())
            .finish_non_exhaustive()
    }
}
