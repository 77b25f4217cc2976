//! `report.html`: one page that needs no other file.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use image::RgbImage;
use image::codecs::png::PngEncoder;
use oculograd::train::{History, INIT_SAW_VALIDATION, LogRow, Metrics, Run, lock_folder, replace_file};
use serde_json::Value;

use crate::chart::{Line, line_chart};
use crate::console::{print_metrics, say};

const STYLE: &str = include_str!("report.css");

/// A picture with its caption.
pub struct Figure(String);

impl Figure {
    pub fn chart(caption: &str, x_name: &'static str, lines: &[Line]) -> Result<Self> {
        Ok(Self::new(caption, &line_chart(x_name, lines)?))
    }

    /// Three images side by side, each with its alt text.
    #[inline]
    pub fn images(caption: &str, images: [(&str, RgbImage); 3]) -> Result<Self> {
        let mut html = String::new();
        for (alt_text, image) in images {
            let data = BASE64_STANDARD.encode(png(&image)?);
            html += &format!(r#"<img alt="{}" src="data:image/png;base64,{data}">"#, escape(alt_text));
        }
        Ok(Self::new(caption, &html))
    }

    fn new(caption: &str, html: &str) -> Self {
        Self(format!("<figure><figcaption>{}</figcaption>{html}</figure>\n", escape(caption)))
    }
}

/// What a program adds to the report of its run. All of it is plain text.
pub struct Content<'a> {
    pub title: &'a str,
    /// What the data was.
    pub data: &'a str,
    /// A caption and the names of the metrics, for each chart of them.
    pub metric_charts: &'a [(&'a str, &'a [&'static str])],
    /// How to read the predictions.
    pub guide: &'a str,
    pub predictions: Vec<Figure>,
}

/// The results of a finished run.
pub struct Report {
    pub model_path: PathBuf,
    path: PathBuf,
    history: History,
    loss_names: &'static [&'static str],
    goal: &'static str,
    settings: BTreeMap<String, Value>,
    pub summary: Value,
    _lock: File,
}

impl Report {
    /// Takes over the lock on the run's folder, so that no other run can use it before the page is written.
    pub fn of(run: Run, folder: &Path) -> Result<Self> {
        Ok(Self {
            model_path: run.model_path(),
            path: run.report_path(),
            history: run.history().clone(),
            loss_names: run.task().loss_names(),
            goal: run.task().goal().metric(),
            settings: run.settings().clone(),
            summary: run.summary(),
            _lock: {
                drop(run);
                lock_folder(folder)?
            },
        })
    }

    /// The scores of the final weights.
    pub fn metrics(&self) -> Metrics {
        self.history.latest_metrics().cloned().unwrap_or_default()
    }

    /// Why the scores may flatter, if the run began with trained weights.
    fn warning(&self) -> Option<String> {
        match self.summary.get(INIT_SAW_VALIDATION)?.as_u64() {
            Some(0) => None,
            Some(count) => Some(format!("The scores flatter: the model of --init was trained on {count} of the validation samples.")),
            None => Some("The scores flatter if the model of --init was trained on the validation data; its file does not say.".into()),
        }
    }

    /// Writes the page.
    pub fn write(&self, content: Content) -> Result<()> {
        self.warning().into_iter().for_each(say);
        Ok(replace_file(&self.path, self.page(content)?.as_bytes())?)
    }

    /// Writes the page, says which command to run next, and prints the metrics.
    pub fn publish(&self, content: Content, next: &str) -> Result<()> {
        self.write(content)?;
        say(format_args!("Weights: {}\nReport: {}\n{next}", self.model_path.display(), self.path.display()));
        print_metrics(&self.summary)
    }

    fn page(&self, content: Content) -> Result<String> {
        let [title, data, guide] = [content.title, content.data, content.guide].map(escape);
        let scores = self.scores();
        let warning =
            self.warning().map(|warning| format!("<p><strong>{warning}</strong></p>\n")).unwrap_or_default();
        let curves = gallery(self.curves(content.metric_charts)?);
        let predictions = gallery(content.predictions);
        let settings =
            self.settings.iter().map(|(name, value)| table_row("td", [name.clone(), value.to_string()]));
        let settings: String = settings.collect();
        Ok(format!(
            r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{STYLE}</style>
</head>
<body>
<h1>{title}</h1>
<p>{data}</p>
<h2>Scores on validation data</h2>
{warning}<table>{scores}</table>
<h2>Curves</h2>
{curves}
<h2>Predictions of the final weights</h2>
<p>{guide}</p>
{predictions}
<h2>Settings</h2>
<table>{settings}</table>
</body>
</html>
"#
        ))
    }

    fn scores(&self) -> String {
        let (Some(last), Some(best)) = (self.history.latest_metrics(), &self.history.best) else {
            return String::new();
        };
        let header = [
            "Metric".into(),
            format!("Final weights (step {})", self.history.step),
            format!("Best weights (step {}, chosen by {} on this data)", best.step, self.goal),
        ];
        let number = |score: Option<f64>| score.map_or("n/a".into(), |score| format!("{score:.3}"));
        let rows = last.iter().map(|(name, &score)| {
            table_row("td", [name.clone(), number(score), number(best.metrics.get(name).copied().flatten())])
        });
        table_row("th", header) + &rows.collect::<String>()
    }

    fn curves(&self, metric_charts: &[(&str, &[&'static str])]) -> Result<Vec<Figure>> {
        let line = |name, value: &dyn Fn(&LogRow) -> Option<f64>| {
            let points = self.history.rows.iter().filter_map(|row| Some((row.step as f64, value(row)?)));
            Line { name, points: points.collect() }
        };
        let mut charts = Vec::new();
        for &(caption, names) in metric_charts {
            let lines = names.iter().map(|&name| line(name, &|row| *row.metrics.get(name)?));
            charts.push((caption, lines.filter(|line| !line.points.is_empty()).collect::<Vec<_>>()));
        }
        for (index, &name) in self.loss_names.iter().enumerate() {
            charts.push(("Training", vec![line(name, &|row| row.losses.get(index).copied())]));
        }
        charts.push(("Schedule", vec![line("learning_rate", &|row| Some(row.learning_rate))]));
        charts.retain(|(_, lines)| !lines.is_empty());
        charts.iter().map(|(caption, lines)| Figure::chart(caption, "step", lines)).collect()
    }
}

/// The bytes of a PNG file.
#[inline]
pub fn png(image: &RgbImage) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    image.write_with_encoder(PngEncoder::new(&mut bytes))?;
    Ok(bytes)
}

fn gallery(figures: Vec<Figure>) -> String {
    format!(
        r#"<div class="figures">{}</div>"#,
        figures.into_iter().map(|figure| figure.0).collect::<String>()
    )
}

fn table_row<const N: usize>(tag: &str, cells: [String; N]) -> String {
    format!("<tr>{}</tr>\n", cells.map(|cell| format!("<{tag}>{}</{tag}>", escape(&cell))).concat())
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
