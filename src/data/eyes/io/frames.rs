//! A sequence of eye images with their times, whether it is a folder, a TIFF stack or a video.

use std::iter;
use std::path::{Path, PathBuf};

use super::folder::list_images;
use super::{ClassMap, ImageFile, Timestamps, Video, images};
use crate::data::eyes::{EyeMasks, GreyImage};
use crate::data::files;
use crate::error::ensure;
use crate::{Error, Result};

/// More damaged frames than this share of all are an error.
const MAX_DAMAGED_SHARE: f64 = 0.1;

/// Where the time of a frame comes from.
#[derive(Clone, Debug, Default)]
pub enum Timing {
    /// From a video's container. Images and bare streams then have none.
    #[default]
    Container,
    /// From this many frames a second, starting at 0.
    Rate(f64),
    /// From a file.
    Given(Timestamps),
}

/// The choices for [`Frames::open`].
#[derive(Clone, Debug, Default)]
pub struct FrameOptions {
    /// The images' labels: a folder, or one file of COCO, CVAT or TEyeD.
    pub labels: Option<PathBuf>,
    /// What the labels' values stand for, if they are not the usual ones.
    pub classes: Option<ClassMap>,
    /// Where times come from.
    pub timing: Timing,
}

/// One image of a sequence.
#[derive(Debug)]
#[non_exhaustive]
pub struct Frame {
    /// `None` if it is damaged.
    pub image: Option<GreyImage>,
    /// Its label, if there are labels.
    pub label: Option<EyeMasks>,
    /// The name of its file, unless it is from a video.
    pub file: Option<String>,
    /// Whether it is all that its file holds.
    pub is_whole_file: bool,
    /// A name that no other frame has: its file's stem, with the number of a page, or `frame_000012`.
    pub stem: String,
    /// Its time, if that is known.
    pub seconds: Option<f64>,
}

/// An iterator over frames, one in memory at a time. A few may be damaged; if more than a tenth are, it fails.
///
/// ```no_run
/// # use oculograd::data::eyes::{FrameOptions, Frames};
/// for frame in Frames::open("eye.mp4", FrameOptions::default())? {
///     let frame = frame?;
///     println!("{:?} {:?}", frame.seconds, frame.image.map(|image| image.size()));
/// }
/// # Ok::<(), oculograd::Error>(())
/// ```
pub struct Frames {
    path: PathBuf,
    /// Each frame without its image, and the image or what is wrong with it.
    remaining: Box<dyn Iterator<Item = Result<(Frame, Result<GreyImage>)>>>,
    timing: Timing,
    stems: Vec<String>,
    position: usize,
    damaged: usize,
    lost: usize,
}

impl Frames {
    /// `path` is a folder of images or one image. Any other file is taken for a video.
    pub fn open(
        path: impl AsRef<Path>,
        FrameOptions { labels, classes, timing }: FrameOptions,
    ) -> Result<Self> {
        let path = path.as_ref();
        let mut frames = Self {
            path: path.into(),
            remaining: Box::new(iter::empty()),
            timing,
            stems: Vec::new(),
            position: 0,
            damaged: 0,
            lost: 0,
        };
        match labels {
            _ if path.is_file() && !ImageFile::is_image(path) => {
                ensure!(
                    labels.is_none(),
                    "labels",
                    "they go by the names of image files; for a video, give --centres"
                );
                frames.add_video(Video::open(path)?)?;
            }
            Some(labels) => {
                frames.add_labelled(ImageFile::list_with_classes(path, &labels, classes.as_ref())?)
            }
            None => frames.add_files(list_images(path)?)?,
        }
        match &frames.timing {
            Timing::Given(timestamps) => timestamps.check_count(frames.stems.len())?,
            Timing::Rate(rate) => {
                ensure!(rate.is_finite() && *rate > 0.0, "frame rate", "{rate} is not above 0");
            }
            Timing::Container => {}
        }
        Ok(frames)
    }

    /// The [`Frame::stem`] of each frame.
    pub fn stems(&self) -> &[String] {
        &self.stems
    }

    /// How many of the frames so far were damaged.
    pub fn damaged(&self) -> usize {
        self.damaged
    }

    /// About how many frames a video has lost by being cut short. They count as damaged, but do not come out.
    pub fn lost(&self) -> usize {
        self.lost
    }

    fn add_video(&mut self, mut video: Video) -> Result<()> {
        let [count, lost] = video.frame_counts();
        self.stems = (0..count).map(video_stem).collect();
        self.lost = lost;
        self.check_damage(&"not a readable video: it is cut short")?;
        let frames = (0..).map_while(move |number| {
            let frame = |(seconds, image)| (Frame { seconds, ..Frame::new(None, video_stem(number)) }, image);
            Some(video.next_frame().transpose()?.map(frame))
        });
        self.remaining = Box::new(frames);
        Ok(())
    }

    fn add_labelled(&mut self, labelled: Vec<ImageFile>) {
        self.stems = labelled.iter().map(|file| files::stem(file.path())).collect();
        self.remaining = Box::new(labelled.into_iter().map(|file| {
            let sample = file.read_labelled()?;
            let frame = Frame { label: Some(sample.masks()), ..Frame::of_file(file.path(), 0, 1) };
            Ok((frame, Ok(sample.image().clone())))
        }));
    }

    fn add_files(&mut self, paths: Vec<PathBuf>) -> Result<()> {
        let inspected = files::read_all(&paths, |path| Ok(images::inspect(path)))?;
        let page_counts =
            Vec::from_iter(inspected.iter().map(|file| file.as_ref().map_or(1, |&(pages, _)| pages)));
        let files = Vec::from_iter(paths.into_iter().zip(page_counts));
        let stems = files
            .iter()
            .flat_map(|(path, pages)| (0..*pages).map(|page| Frame::of_file(path, page, *pages).stem));
        self.stems = stems.collect();
        // Too many are refused before any work is done.
        for error in inspected.iter().filter_map(|file| file.as_ref().err()) {
            self.damaged += 1;
            self.check_damage(error)?;
        }
        self.damaged = 0;
        self.remaining = Box::new(files.into_iter().flat_map(|(path, pages)| {
            let images: Box<dyn Iterator<Item = _>> = match (pages > 1).then(|| images::read_pages(&path)) {
                Some(Ok(pages)) => Box::new(pages),
                Some(Err(error)) => return Box::new(iter::once(Err(error))) as Box<dyn Iterator<Item = _>>,
                None => Box::new(iter::once(GreyImage::read(&path))),
            };
            Box::new(
                images.enumerate().map(move |(page, image)| Ok((Frame::of_file(&path, page, pages), image))),
            )
        }));
        Ok(())
    }

    fn check_damage(&self, cause: &dyn std::fmt::Display) -> Result<()> {
        let [damaged, total] = [self.damaged, self.stems.len()].map(|count| count + self.lost);
        if damaged as f64 <= MAX_DAMAGED_SHARE * total as f64 {
            return Ok(());
        }
        let limit = 100.0 * MAX_DAMAGED_SHARE;
        Err(Error::file(
            &self.path,
            format!("{damaged} or more of {total} frames are damaged, and the limit is {limit}%: {cause}"),
        ))
    }

    fn complete(&mut self, mut frame: Frame, image: Result<GreyImage>) -> Result<Frame> {
        if let Err(error) = &image {
            self.damaged += 1;
            self.check_damage(error)?;
        }
        frame.image = image.ok();
        match &self.timing {
            Timing::Container => {}
            Timing::Rate(rate) => frame.seconds = Some(self.position as f64 / rate),
            Timing::Given(timestamps) => {
                // A video may decode to more frames than its container lists.
                timestamps.check_count(self.stems.len().max(self.position + 1))?;
                frame.seconds = Some(timestamps.seconds()[self.position]);
            }
        }
        self.position += 1;
        Ok(frame)
    }
}

impl Iterator for Frames {
    type Item = Result<Frame>;

    fn next(&mut self) -> Option<Result<Frame>> {
        Some(self.remaining.next()?.and_then(|(frame, image)| self.complete(frame, image)))
    }
}

impl Frame {
    fn new(file: Option<String>, stem: String) -> Self {
        Self { image: None, label: None, file, is_whole_file: false, stem, seconds: None }
    }

    fn of_file(path: &Path, page: usize, pages: usize) -> Self {
        let stem = if pages == 1 { files::stem(path) } else { format!("{}_{page:06}", files::stem(path)) };
        Self { is_whole_file: pages == 1, ..Self::new(Some(files::name(path)), stem) }
    }
}

fn video_stem(number: usize) -> String {
    format!("frame_{number:06}")
}
