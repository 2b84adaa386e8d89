//! Shared allocations that are used again, so that a steady flow of launches makes none.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::{Arc, Mutex, Weak};

use crate::Result;
use crate::util::lock;

/// The most allocations that a [`Pool`] keeps idle.
const MAX_SPARE: usize = 4096;

type Spare<T> = Mutex<Vec<Arc<Slot<T>>>>;

/// Makes [`Pooled`] values. They may outlive it.
pub(crate) struct Pool<T>(Arc<Spare<T>>);

struct Slot<T> {
    /// `None` while it is spare.
    value: Option<T>,
    home: Weak<Spare<T>>,
}

/// Like an `Arc`, and its value is dropped at the same moment; but the memory goes back to its pool.
pub(crate) struct Pooled<T>(Option<Arc<Slot<T>>>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Pool<T> {
    pub(crate) fn share(&self, value: T) -> Pooled<T> {
        let spare = lock(&self.0).pop();
        let mut slot = spare.unwrap_or_else(|| {
            let home = Arc::downgrade(&self.0);
            Arc::new(Slot { value: None, home })
        });
        let unshared = Arc::get_mut(&mut slot).expect("a spare slot has no other owner");
        unshared.value = Some(value);
        Pooled(Some(slot))
    }
}

impl<T> Clone for Pooled<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Pooled<T> {
    type Target = T;

    fn deref(&self) -> &T {
        let value = self.0.as_ref().and_then(|slot| slot.value.as_ref());
        value.expect("only the last drop empties a slot")
    }
}

impl<T> Drop for Pooled<T> {
    fn drop(&mut self) {
        // If the last two owners go at once, neither may see that. The slot is then just freed.
        let Some(slot) = self.0.as_mut().and_then(unshared) else {
            return;
        };
        slot.value = None;
        if let Some(home) = slot.home.upgrade() {
            let mut spare = lock(&home);
            if spare.len() < MAX_SPARE {
                spare.extend(self.0.take());
            }
        }
    }
}

fn unshared<T>(shared: &mut Arc<T>) -> Option<&mut T> {
    // The count is a plain load, which spares most callers the atomics of `get_mut`.
    (Arc::strong_count(shared) == 1).then(|| Arc::get_mut(shared))?
}

/// Values that are costly to make, and come back in about the order they were lent.
pub(crate) struct Rota<T>(VecDeque<Arc<T>>);

impl<T> Default for Rota<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> Rota<T> {
    /// Lends the oldest value that nobody holds any more, or else a new one, once `prepare` has had it.
    pub(crate) fn lend(
        &mut self,
        make: impl FnOnce() -> Result<T>,
        prepare: impl FnOnce(&mut T) -> Result<()>,
    ) -> Result<Arc<T>> {
        let returned = self.0.iter().position(|it| Arc::strong_count(it) == 1);
        let mut value = match returned.and_then(|at| self.0.remove(at)) {
            Some(value) => value,
            None => Arc::new(make()?),
        };
        prepare(Arc::get_mut(&mut value).expect("nobody else holds it"))?;
        self.0.push_back(Arc::clone(&value));
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pooled_value_goes_with_its_last_owner_and_its_memory_is_used_again() {
        let (pool, witness) = (Pool::default(), Arc::new(()));
        let first = pool.share(Arc::clone(&witness));
        let (second, address) = (first.clone(), &raw const *first);
        drop(first);
        assert_eq!(Arc::strong_count(&witness), 2);
        let other = pool.share(Arc::default());
        assert_ne!(&raw const *other, address);
        drop(second);
        assert_eq!(Arc::strong_count(&witness), 1);
        assert_eq!(lock(&pool.0).len(), 1);

        let third = pool.share(Arc::clone(&witness));
        assert_eq!(&raw const *third, address);
        drop((pool, third));
        assert_eq!(Arc::strong_count(&witness), 1);
    }

    #[test]
    fn a_rota_passes_over_what_is_still_held() {
        let mut rota = Rota::default();
        let mut lend = |new: u32| rota.lend(|| Ok(new), |_| Ok(())).unwrap();
        let (held, returned) = (lend(1), lend(2));
        drop(returned);
        let again = lend(3);
        assert_eq!([*held, *again, *lend(4)], [1, 2, 4]);
    }
}
