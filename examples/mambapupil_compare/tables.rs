//! The tables of the MambaPupil paper (Wang et al., 2024): the run of each row, and its published figures.

use oculograd::data::events::Augment;
use oculograd::models::mambapupil::Variant::{
    self, CnnGru, ConvLstm, Frame, MambaPupil, OneWay, OneWayWithoutSsm, Voxel, Without, WithoutSsm,
};

pub const PARAMETERS: &str = "parameters";
pub const SECONDS: &str = "seconds";

pub struct Table {
    pub title: &'static str,
    /// The names of metrics, [`PARAMETERS`] or [`SECONDS`].
    pub columns: &'static [&'static str],
    /// A name, a run, and the published figure for each column, with spaces between them.
    pub rows: &'static [(&'static str, Variant, &'static str)],
}

const FULL: Variant = MambaPupil(Variant::DEFAULT_STRIDE);
const ABLATION: &[&str] = &["p5", "p10", "p_error"];
const FULL_FIGURES: &str = "0.935 0.976 2.35";

pub const TABLES: [Table; 5] = [
    Table {
        title: "Models and strides",
        columns: &["p5", "p10", "p15", "p_error"],
        rows: &[
            ("CNN-GRU, stride 30", CnnGru(30), "0.610 0.856 0.931 5.90"),
            ("CNN-GRU, stride 10", CnnGru(10), "0.605 0.832 0.928 5.90"),
            ("CNN-GRU, stride 5", CnnGru(5), "0.615 0.844 0.931 5.90"),
            ("CB-ConvLSTM, stride 30", ConvLstm(30), "0.788 0.936 0.971 3.92"),
            ("CB-ConvLSTM, stride 10", ConvLstm(10), "0.858 0.968 0.989 5.80"),
            ("CB-ConvLSTM, stride 5", ConvLstm(5), "0.792 0.848 0.981 3.82"),
            ("MambaPupil, stride 30", MambaPupil(30), "0.903 0.971 0.985 2.77"),
            ("MambaPupil, stride 10", FULL, "0.935 0.976 0.987 2.35"),
            ("MambaPupil, stride 5", MambaPupil(5), "0.937 0.984 0.990 2.03"),
        ],
    },
    Table {
        title: "Size and training time (published: 1,000 epochs on an RTX 2080 Ti)",
        columns: &[PARAMETERS, SECONDS],
        rows: &[
            ("CNN-GRU", CnnGru(Variant::DEFAULT_STRIDE), "37.23M 6120"),
            ("CB-ConvLSTM", ConvLstm(Variant::DEFAULT_STRIDE), "417.17K 7920"),
            ("MambaPupil", FULL, "8.59M 5460"),
        ],
    },
    Table {
        title: "The recurrent module",
        columns: ABLATION,
        rows: &[
            ("One-way GRU", OneWayWithoutSsm, "0.916 0.981 2.27"),
            ("One-way GRU and SSM", OneWay, "0.901 0.972 2.68"),
            ("Two-way GRU", WithoutSsm, "0.919 0.981 2.29"),
            ("Two-way GRU and SSM", FULL, FULL_FIGURES),
        ],
    },
    Table {
        title: "Event representations",
        columns: ABLATION,
        rows: &[
            ("Voxel grid", Voxel, "0.891 0.978 2.56"),
            ("Frame", Frame, "0.912 0.990 2.42"),
            ("Bina-rep", FULL, FULL_FIGURES),
        ],
    },
    Table {
        title: "Augmentations",
        columns: ABLATION,
        rows: &[
            ("Without spatial shift", Without(Augment::Shift), "0.872 0.956 3.37"),
            ("Without time shift", Without(Augment::TimeShift), "0.906 0.974 2.51"),
            ("Without flip", Without(Augment::Flip), "0.888 0.961 2.90"),
            ("Without Event-Cutout", Without(Augment::Cutout), "0.895 0.959 2.83"),
            ("All", FULL, FULL_FIGURES),
        ],
    },
];
