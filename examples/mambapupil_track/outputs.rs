//! Where the results go.

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// The CSV file to write; - is standard output
    #[arg(long, value_name = "FILE", default_value = "track.csv")]
    pub out: PathBuf,
    /// Also draw the track against time, with the labels if there are any
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
    /// Also animate the first minute's events, with the predicted pupil
    #[arg(long, value_name = "FILE.gif")]
    pub animation: Option<PathBuf>,
    /// Replace those files if they exist
    #[arg(long)]
    overwrite: bool,
}

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

impl OutputFlags {
    pub fn has_pictures(&self) -> bool {
        self.plot.is_some() || self.animation.is_some()
    }

    /// Fails now, and not after the work, if a file cannot or must not be written.
    pub fn check(&self, inputs: &[&Path]) -> Result<()> {
        for (picture, format) in [(&self.plot, "svg"), (&self.animation, "gif")] {
            let Some(path) = picture else { continue };
            let fits = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(format));
            ensure!(fits, "{}: the name of this picture must end in .{format}", path.display());
            ensure!(
                path::absolute(path)? != path::absolute(&self.out)?,
                "{}: it is also --out",
                path.display()
            );
            self.check_file(path, inputs)?;
        }
        if is_standard_stream(&self.out) { Ok(()) } else { self.check_file(&self.out, inputs) }
    }

    fn check_file(&self, path: &Path, inputs: &[&Path]) -> Result<()> {
        let name = path.display();
        let Ok(existing) = path.canonicalize() else {
            let made = path.parent().map_or(Ok(()), fs::create_dir_all);
            return made.with_context(|| format!("{name}: its folder could not be made"));
        };
        let mut inputs = inputs.iter().flat_map(|input| input.canonicalize());
        ensure!(
            inputs.all(|input| input != existing),
            "{name}: it is one of the inputs; choose another name"
        );
        ensure!(path.symlink_metadata()?.is_file(), "{name}: it is not a plain file; choose another name");
        ensure!(self.overwrite, "{name}: it exists; give --overwrite to replace it, or choose another name");
        Ok(())
    }
}
