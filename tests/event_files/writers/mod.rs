//! Writers that follow each format's specification, and share no code with the readers.

pub mod aedat4;
pub mod evt;
pub mod hdf5;
pub mod npy;
mod npy_file;
pub mod npz;
pub mod words;

use oculograd::data::events::Event;

/// One recording in one format.
pub struct Sample {
    pub name: &'static str,
    pub bytes: Vec<u8>,
    /// What the file does not state.
    pub flags: &'static str,
}

impl Sample {
    pub fn can_stream(&self) -> bool {
        !self.name.ends_with(".h5") && !self.name.ends_with(".npz") && self.name != "by_column.npy"
    }
}

/// Events on a 346x260 sensor in every format and layout.
pub fn samples(events: &[Event]) -> Vec<Sample> {
    const SIZE: &str = "--sensor 346x260";
    const SIZE_UNIT: &str = "--sensor 346x260 --time-unit us";
    const TXYP: &str = "--sensor 346x260 --time-unit us --columns txyp";
    const XYPT_SECONDS: &str = "--sensor 346x260 --time-unit s --columns xypt";
    let rows: Vec<[i64; 4]> =
        events.iter().map(|event| [event.t, event.x.into(), event.y.into(), event.polarity.into()]).collect();
    let lines = |line: fn([i64; 4]) -> String| rows.iter().copied().map(line).collect::<String>();
    let csv = lines(|[t, x, y, p]| format!("{t},{x},{y},{p}\r\n"));
    let seconds = lines(|[t, x, y, p]| format!("{x} {y} {} {:.6}\n", 2 * p - 1, t as f64 / 1e6));
    [
        ("plain.aedat4", aedat4::file(events, aedat4::PLAIN), ""),
        ("lz4.aedat4", aedat4::file(events, aedat4::LZ4), ""),
        ("zstd.aedat4", aedat4::file(events, aedat4::ZSTD), ""),
        ("evt2.raw", evt::evt2("% evt 2.0\n% geometry 346x260\n", &evt::evt2_words(events)), ""),
        ("evt3.raw", evt::evt3(evt::EVT3_HEADER, &evt::evt3_words(events)), ""),
        ("evt21.raw", evt::evt21(events), ""),
        ("events.dat", words::dat(words::DAT_HEADER, [14, 14], events), ""),
        ("davis.aedat", words::aedat2(words::DAVIS_HEADER, events.iter().map(words::davis_record)), ""),
        ("events.aerdat", words::aerdat(events), "--format aerdat"),
        ("columns.npz", npz::archive(&npz::columns(&rows), true), SIZE_UNIT),
        ("matrix.npz", npz::archive(&[("arr_0", npy::fortran_matrix(&rows))], false), TXYP),
        ("faery.csv", format!("t,x@346,y@260,on\r\n{csv}").into(), "--format text"),
        ("records.npy", npy::padded_records(&rows), SIZE_UNIT),
        ("by_row.npy", npy::big_endian_seconds(&rows), XYPT_SECONDS),
        ("by_column.npy", npy::fortran_matrix(&rows), TXYP),
        ("records.h5", hdf5::three_et(&rows), SIZE),
        ("arrays.h5", hdf5::arrays("events", &rows), ""),
        ("matrix.h5", hdf5::matrix(&rows), TXYP),
        ("header.csv", format!("t_us,x,y,p\r\n{csv}").into(), SIZE),
        ("bare.txt", seconds.into(), XYPT_SECONDS),
    ]
    .map(|(name, bytes, flags)| Sample { name, bytes, flags })
    .into()
}
