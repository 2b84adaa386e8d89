//! The arguments of `calls`.

use std::path::PathBuf;

use super::job::{Contender, Work};
use crate::Result;

const USAGE: &str = "\
usage: calls [OPTION VALUE]...
  --measures    Some of round-trip,rate,stream,print
  --contenders  Some of floor,per-lane,llvm,printf,quick,worker; aqlrt means the last two
  --repeats     How often to take each figure; 5 by default
  --plot        Where to write an SVG";

pub struct Options {
    pub works: Vec<Work>,
    /// `None` asks for all that can run here.
    pub contenders: Option<Vec<Contender>>,
    pub repeats: u32,
    pub plot: Option<PathBuf>,
}

impl Options {
    pub fn parse(arguments: &[String]) -> Result<Self> {
        let mut options = Self {
            works: Work::ALL.into(),
            contenders: None,
            repeats: 5,
            plot: None,
        };
        for pair in arguments.chunks(2) {
            let understood = match pair {
                [option, value] => options.set(option, value),
                _ => None,
            };
            understood.ok_or_else(|| format!("cannot use `{}`\n{USAGE}", pair.join(" ")))?;
        }
        Ok(options)
    }

    fn set(&mut self, option: &str, value: &str) -> Option<()> {
        match option {
            "--measures" => self.works = choose(value, &Work::ALL, Work::key)?,
            "--contenders" => {
                let list = value.replace("aqlrt", "quick,worker");
                self.contenders = Some(choose(&list, &Contender::ALL, Contender::key)?);
            }
            "--repeats" => self.repeats = value.parse().ok().filter(|count| *count > 0)?,
            "--plot" => self.plot = Some(value.into()),
            _ => return None,
        }
        Some(())
    }
}

/// Those of `all` that `list` names, in their own order; `None` if it names anything else.
fn choose<T: Copy>(list: &str, all: &[T], key: fn(T) -> &'static str) -> Option<Vec<T>> {
    let known = |name| all.iter().any(|it| key(*it) == name);
    let named = |it: &T| list.split(',').any(|name| name == key(*it));
    (list.split(',').all(known)).then(|| all.iter().copied().filter(named).collect())
}
