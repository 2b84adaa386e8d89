//! What there is to say about a file, whatever the form.

use std::collections::BTreeSet;

use aqlrt::code::{File, Kernel, Object, Symbol};
use aqlrt_emu::WaveSize;
use aqlrt_emu::disassembly::Listing;

/// The targets whose code runs on a gfx1100.
const DISASSEMBLED: [&str; 2] = ["gfx1100", "gfx11-generic"];

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Object(#[from] aqlrt::Error),
    #[error("cannot disassemble it: {0}")]
    Listing(#[from] aqlrt_emu::Error),
    #[error(
        "it has code for {0}, and only code for gfx1100 can be disassembled; build it for gfx1100, \
         or leave out --disassemble"
    )]
    WrongTarget(String),
}

pub(super) struct Report<'f> {
    pub(super) objects: Vec<Described<'f>>,
    pub(super) disassembles: bool,
}

pub(super) struct Described<'f> {
    pub(super) object: Object<'f>,
    pub(super) kernels: Vec<Kernel>,
    pub(super) symbols: Vec<Symbol>,
    /// If that was asked for, and its target allows.
    pub(super) listing: Option<Listing<'f>>,
}

impl<'f> Report<'f> {
    /// Disassembles too, if it is given `room` for copies of the code.
    pub(super) fn new(file: &'f File, room: Option<&'f mut Vec<Vec<u64>>>) -> Result<Self, Error> {
        let describe = |object: Object<'f>| {
            Ok(Described {
                kernels: object.kernels()?,
                symbols: object.symbols()?,
                listing: None,
                object,
            })
        };
        let mut report = Self {
            objects: file.objects().map(describe).collect::<Result<_, Error>>()?,
            disassembles: room.is_some(),
        };
        if let Some(room) = room {
            report.disassemble(room)?;
        }
        Ok(report)
    }

    fn disassemble(&mut self, room: &'f mut Vec<Vec<u64>>) -> Result<(), Error> {
        let targets = BTreeSet::from_iter(self.objects.iter().map(|it| it.object.target()));
        let chosen =
            (self.objects.iter_mut()).filter(|it| DISASSEMBLED.contains(&&*it.object.target()));
        let chosen = Vec::from_iter(chosen);
        if chosen.is_empty() {
            return Err(Error::WrongTarget(Vec::from_iter(targets).join(", ")));
        }
        // The ELF reader wants aligned headers, which a bundle's entry need not have.
        room.extend(
            chosen
                .iter()
                .map(|it| bytemuck::pod_collect_to_vec(it.object.bytes())),
        );
        for (described, copy) in chosen.into_iter().zip(&*room) {
            let size = match described.kernels.first().map(|it| it.wave_size) {
                Some(64) => WaveSize::Wave64,
                _ => WaveSize::Wave32,
            };
            let bytes = &bytemuck::cast_slice(copy)[..described.object.bytes().len()];
            described.listing = Some(Listing::new(bytes, size)?);
        }
        Ok(())
    }
}
