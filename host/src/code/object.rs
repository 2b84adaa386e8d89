//! One target's code.

use std::fmt;

use super::{Contents, Header, Kernel, Symbol, Target, malformed};
use crate::Result;

/// The code of one translation unit for one target: an AMDGPU code object, or else, if the target
/// is NVIDIA's, what its driver takes.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub(super) unit: usize,
    pub(super) target: &'a Target,
    pub(super) bytes: &'a [u8],
}

impl<'a> Object<'a> {
    /// Its translation unit's place in the file, from 0. Only a host's file has several, as a rule.
    pub fn unit(&self) -> usize {
        self.unit
    }

    /// Its processor and settings, as in `gfx1100`, `gfx942:xnack-` or `sm_80`. This is plain text.
    pub fn target(&self) -> String {
        self.target.clone().with_wave_size(None).to_string()
    }

    /// Whether its target is one of AMD's. If not, it shows no version, kernels or symbols.
    pub fn is_amdgpu(&self) -> bool {
        matches!(self.target, Target::Amd(_))
    }

    /// Its code object version: 4, 5 or 6. `None` if it is no such code object.
    pub fn version(&self) -> Option<u32> {
        Header::read(self.bytes).ok().map(|it| it.version)
    }

    /// Its bytes, decompressed and aligned to nothing. A code object is a file in its own right.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Reads its kernels, in the order of its metadata. The one that aqlrt adds to Rust code for
    /// its own use is left out.
    ///
    /// # Errors
    /// [`Load`](crate::ErrorKind::Load): it is damaged, unlinked, mislabelled, or of another format or version.
    pub fn kernels(&self) -> Result<Vec<Kernel>> {
        let mut kernels = self.contents()?.kernels;
        kernels.retain(|it| it.name != aqlrt_abi::wire::STEWARD_SYMBOL);
        Ok(kernels)
    }

    /// Reads its functions, variables and kernel descriptors, by rising address. The records that
    /// aqlrt adds to Rust code for its own use are left out.
    ///
    /// # Errors
    /// As for [`kernels`](Self::kernels).
    pub fn symbols(&self) -> Result<Vec<Symbol>> {
        Ok(self.contents()?.symbols)
    }

    fn contents(&self) -> Result<Contents> {
        if !self.is_amdgpu() {
            return Ok(Contents::default());
        }
        match Header::target(self.bytes) {
            Ok(actual) if !actual.shares_processor(self.target) => Err(self.mislabelled(&actual)),
            _ => Contents::read(self.bytes).map_err(|cause| self.blame(&cause)),
        }
    }

    pub(super) fn mislabelled(&self, actual: &Target) -> crate::Error {
        let reason = format!("it is mislabelled, and really for {actual}; bundle it as that");
        self.blame(&malformed(reason))
    }

    pub(super) fn blame(&self, cause: &crate::Error) -> crate::Error {
        cause.context(format!("the code for {}", self.target))
    }
}

impl fmt::Debug for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Object")
            .field("unit", &self.unit)
            .field("target", &self.target())
            .field("bytes", &self.bytes.len())
            .finish()
    }
}
