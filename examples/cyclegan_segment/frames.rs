//! The images to segment, one at a time, whether they are files or a video's frames.

use std::path::Path;

use anyhow::{Result, ensure};
use oculograd::data::eyes::{EyeMasks, GreyImage, ImageFile, Video};
use oculograd_cli::results::picture_name;

pub struct Frame {
    pub image: GreyImage,
    pub label: Option<EyeMasks>,
    /// The image's file, unless it is from a video.
    pub file: Option<String>,
    /// What its mask and its overlay are called.
    pub picture: String,
    pub seconds: Option<f64>,
}

pub enum Frames {
    Files(Vec<ImageFile>),
    Video(Video),
}

impl Frames {
    /// Any file that is not named as an image is taken for a video.
    pub fn open(path: &Path, labels: Option<&Path>) -> Result<Self> {
        if !path.is_file() || ImageFile::is_image(path) {
            return Ok(Self::Files(ImageFile::list(path, labels)?));
        }
        ensure!(labels.is_none(), "--labels goes by the names of image files; for a video, give --centres");
        Ok(Self::Video(Video::open(path)?))
    }

    /// A video does not say how many frames it has.
    pub fn files(&self) -> Option<&[ImageFile]> {
        if let Self::Files(files) = self { Some(files) } else { None }
    }

    pub fn read(self) -> Box<dyn Iterator<Item = Result<Frame>>> {
        match self {
            Self::Files(files) => Box::new(files.into_iter().map(|file| {
                let name = file.path().file_name().map(|name| name.to_string_lossy().into_owned());
                let image = file.read_image()?;
                let label = file.read_masks()?;
                Ok(Frame { image, label, file: name, picture: picture_name(file.path()), seconds: None })
            })),
            Self::Video(video) => {
                let rate = video.frame_rate();
                Box::new(video.enumerate().map(move |(number, image)| {
                    let picture = format!("frame_{number:06}.png");
                    let seconds = Some(number as f64 / rate);
                    Ok(Frame { image: image?, label: None, file: None, picture, seconds })
                }))
            }
        }
    }
}
