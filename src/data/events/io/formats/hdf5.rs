//! Where an HDF5 file keeps its events, and what it says of them.

use std::collections::HashMap;

use hdf5_pure::{AttrValue, Dataset, Datatype, File, Group};

use super::hdf5_array::{self, number_type, unreadable};
use super::table::{Column, Kind, NumberType, Table, choose_columns};
use super::{Opened, Origin};
use crate::data::events::{ColumnOrder, ReadOptions, Sensor, TimeUnit};
use crate::data::files::Problem;

/// The datasets and groups that are tried without `--stream`. The last is the root.
const PLACES: [&str; 3] = ["events", "CD/events", "/"];

type Attributes = HashMap<String, AttrValue>;

/// Events, and what the dataset or the group that holds them says.
struct Found {
    table: Table,
    stated_unit: Option<TimeUnit>,
    attributes: Attributes,
}

pub(super) fn open(origin: Origin, options: &ReadOptions) -> Result<Opened, Problem> {
    if !origin.seekable {
        return Err("HDF5 cannot be read from a stream; give the file's path".into());
    }
    let file =
        File::open_streaming(origin.path).map_err(|cause| format!("not a readable HDF5 file: {cause}"))?;
    let file_bytes = origin.path.metadata()?.len();
    let (place, Found { table, stated_unit, attributes }) =
        find(&file, file_bytes, options).map_err(|problem| {
            problem.downcast::<hdf5_pure::Error>().map_or_else(|own| own, |cause| unreadable(*cause).into())
        })?;

    let stated_sensor = sensor_in(&attributes).or(sensor_in(&file.root().attrs()?));
    let is_three_et = place.trim_matches('/') == PLACES[0] && has_three_et_records(&table);
    let sensor = options.settle_sensor(stated_sensor, is_three_et.then_some(Sensor::THREE_ET))?;
    let unit = options.settle_time_unit(stated_unit, is_three_et.then_some(TimeUnit::Microseconds))?;
    table.open(sensor, unit, options)
}

fn find<'a>(file: &File, file_bytes: u64, options: &'a ReadOptions) -> Result<(&'a str, Found), Problem> {
    let places = options.stream.as_deref().map_or(PLACES.to_vec(), |place| vec![place]);
    for &place in &places {
        if let Ok(dataset) = file.dataset(place) {
            return Ok((place, in_dataset(dataset, file_bytes, options)?));
        }
        if let Ok(group) = file.group(place)
            && let Some(found) = in_group(&group, file_bytes)?
        {
            return Ok((place, found));
        }
    }
    let root = file.root();
    let contents = [root.groups()?, root.datasets()?].concat();
    Err(format!(
        "there is no dataset `{}`, and no group with the arrays t, x, y and p; the root holds {contents:?}; \
         give the path of the events with the option --stream",
        places[0]
    )
    .into())
}

/// Records, or a matrix with one event a row.
fn in_dataset(dataset: Dataset, file_bytes: u64, options: &ReadOptions) -> Result<Found, Problem> {
    let (shape, datatype, attributes) = (dataset.shape()?, dataset.datatype()?, dataset.attrs()?);
    let columns = match (&datatype, &shape[..]) {
        (Datatype::Compound { members, .. }, [_]) => Vec::from_iter(members.iter().map(|member| Column {
            name: member.name.clone(),
            in_array: 0,
            offset: member.byte_offset as usize,
            number_type: number_type(&member.datatype),
        })),
        (_, &[_, count]) => Column::of_matrix(count, datatype.type_size() as usize, number_type(&datatype))?,
        _ => {
            return Err(
                format!("the events have shape {shape:?}; expected records, or one event a row").into()
            );
        }
    };
    let (columns, named_unit) = choose_columns(&columns, options)?;
    let table = Table { arrays: vec![hdf5_array::open(dataset, file_bytes)?], columns, rows: shape[0] };
    Ok(Found { table, stated_unit: named_unit.or(time_unit_in(&attributes)), attributes })
}

/// Four arrays, if the group has them.
fn in_group(group: &Group, file_bytes: u64) -> Result<Option<Found>, Problem> {
    let names = group.datasets()?;
    let Some(order) = ColumnOrder::named(&names) else { return Ok(None) };
    let attributes = group.attrs()?;
    let times = group.dataset(&names[order.places[0]])?;
    let stated_unit =
        order.time_unit_in(&names).or(time_unit_in(&times.attrs()?)).or(time_unit_in(&attributes));
    let rows = times.shape()?.first().copied().unwrap_or(0);

    let mut arrays = Vec::new();
    let [t, x, y, p] = order.places.map(|place| -> Result<Column, Problem> {
        let name = names[place].clone();
        let dataset = group.dataset(&name)?;
        let (shape, number_type) = (dataset.shape()?, number_type(&dataset.datatype()?));
        if shape != [rows] && shape != [rows, 1] {
            return Err(
                format!("`{name}` has shape {shape:?}; expected [{rows}], one value for each event").into()
            );
        }
        arrays.push(hdf5_array::open(dataset, file_bytes)?);
        Ok(Column { name, in_array: arrays.len() - 1, offset: 0, number_type })
    });
    Ok(Some(Found { table: Table { columns: [t?, x?, y?, p?], arrays, rows }, stated_unit, attributes }))
}

fn sensor_in(attributes: &Attributes) -> Option<Sensor> {
    let side = |name: &str| {
        let value = attributes.get(name)?;
        value.as_u64().map(|pixels| pixels.to_string()).or_else(|| Some(value.as_f64()?.to_string()))
    };
    let by_sides =
        side("width").zip(side("height")).and_then(|(width, height)| Sensor::from_sides(&width, &height));
    by_sides.or_else(|| attributes.get("geometry")?.as_str()?.parse().ok())
}

fn time_unit_in(attributes: &Attributes) -> Option<TimeUnit> {
    ["time_unit", "unit", "units"].into_iter().find_map(|name| attributes.get(name)?.as_str()?.parse().ok())
}

/// Whether a record is t, x, y and p and nothing else, each a little-endian `u64`. `write_hdf5` signs the t.
fn has_three_et_records(table: &Table) -> bool {
    let is_field = |(index, column): (usize, &Column)| {
        let is = |kind| column.number_type == NumberType::new(kind, 8, false);
        let in_place = column.name == ["t", "x", "y", "p"][index] && column.offset == 8 * index;
        in_place && (is(Kind::Unsigned) || index == 0 && is(Kind::Signed))
    };
    table.arrays[0].row_bytes == 32 && table.columns.iter().enumerate().all(is_field)
}
