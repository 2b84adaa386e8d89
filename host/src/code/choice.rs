//! Choosing a GPU's code among a unit's objects.

use std::collections::BTreeSet;

use super::manifest::Manifest;
use super::{Contents, Header, Kernel, Object, Plain, Target, Unit, damaged, some_of};
use crate::backend::GpuId;
use crate::error::error;
use crate::{Error, Result, WaveSize};

/// The most targets that an error lists.
const MAX_LISTED: usize = 24;

/// What to load of a unit.
pub(crate) struct Choice<'a> {
    pub(crate) object: &'a [u8],
    pub(crate) manifest: Manifest<'a>,
}

/// A unit that is sound, but cannot run on the GPU. The rest of its file still may.
pub(crate) struct Refusal {
    pub(crate) cause: Error,
    /// The names of its kernels, as plain text.
    pub(crate) kernels: Vec<String>,
}

/// An object that the GPU's processor and settings suit.
struct Candidate<'a> {
    object: Object<'a>,
    /// With its wave size.
    target: Target,
    /// Empty if `aqlrt-build` made it, which puts all that a choice needs in the label.
    kernels: Vec<Kernel>,
}

impl<'a> Unit<'a> {
    /// The object that suits `gpu` best.
    pub(crate) fn choose(
        self,
        gpu: GpuId,
        target: &Target,
        wave_size: Option<WaveSize>,
    ) -> Result<Result<Choice<'a>, Refusal>> {
        let wanted = target.clone().with_wave_size(wave_size);
        let (mut sound, mut flawed) = (Vec::new(), Vec::new());
        for object in self.objects().filter(|it| it.target.fit(target).is_some()) {
            match self.examine(object, target) {
                Ok(candidate) => sound.push(candidate),
                Err(cause) => flawed.push((object.target.fit(target), cause)),
            }
        }
        let scored = (sound.iter()).filter_map(|it| Some((it.target.fit(&wanted)?, it)));
        let best = scored.max_by_key(|(fit, _)| *fit);
        // Falling back on a worse object would hide the damage.
        if let Some((fit, cause)) = flawed.into_iter().max_by_key(|(fit, _)| *fit)
            && fit >= best.map(|(fit, _)| fit)
        {
            return Err(cause);
        }
        let Some((_, best)) = best else {
            return Ok(Err(self.mismatch(gpu, &wanted, &sound)));
        };
        if let Some(kernel) = best.kernels.iter().find(|it| it.is_init_or_fini) {
            let cause = error!(
                Load,
                "the code has constructors or destructors (kernel `{}`), which loading does not \
                 run; give its variables constant values, or set them from a kernel",
                Plain(&kernel.name)
            );
            return Ok(Err(Refusal::new(cause, &best.kernels)));
        }
        let manifest = Manifest::parse(self.manifest().unwrap_or_default());
        Ok(Ok(Choice {
            object: best.object.bytes,
            manifest: manifest
                .ok_or_else(|| damaged("offload bundle", "its manifest is invalid"))?,
        }))
    }

    fn examine(self, object: Object<'a>, gpu: &Target) -> Result<Candidate<'a>> {
        let (mut target, mut kernels) = (object.target.clone(), Vec::new());
        if self.manifest().is_none() && object.is_amdgpu() {
            let blame = |cause| object.blame(&cause);
            let actual = Header::target(object.bytes).map_err(blame)?;
            if actual.fit(gpu).is_none() {
                return Err(object.mislabelled(&actual));
            }
            kernels = Contents::read(object.bytes).map_err(blame)?.kernels;
            let is_wide = kernels.iter().any(|it| it.wave_size == 64);
            target = target.with_wave_size(is_wide.then_some(WaveSize::Wave64));
        }
        Ok(Candidate {
            object,
            target,
            kernels,
        })
    }

    /// `candidates` failed by their wave size alone.
    fn mismatch(self, gpu: GpuId, wanted: &Target, candidates: &[Candidate<'_>]) -> Refusal {
        let unsuited = self.objects().map(|it| it.target);
        let unsuited = unsuited.filter(|it| it.fit(&wanted.clone().with_wave_size(None)).is_none());
        let built: Vec<_> = unsuited
            .chain(candidates.iter().map(|it| &it.target))
            .collect();
        let names = BTreeSet::from_iter(built.iter().map(|it| it.to_string()));
        let names = some_of(names.iter(), MAX_LISTED);
        let detail = built.iter().find_map(|it| it.clash(wanted));
        let detail = detail.map(|it| format!(" ({it})")).unwrap_or_default();
        let cause = error!(
            Load,
            "the code was built for {names}, but {gpu} needs {wanted}{detail}; \
             add \"{wanted}\" to `targets` in build.rs{}",
            wanted.clang_advice()
        );
        let kernels = self
            .objects()
            .find(Object::is_amdgpu)
            .map(|it| it.kernels());
        Refusal::new(cause, &kernels.and_then(Result::ok).unwrap_or_default())
    }
}

impl Refusal {
    fn new(cause: Error, kernels: &[Kernel]) -> Self {
        let kernels = kernels.iter().map(|it| Plain(&it.name).to_string());
        Self {
            cause,
            kernels: kernels.collect(),
        }
    }
}
