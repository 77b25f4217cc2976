//! Finds the events in an HDF5 file, and the attributes that give their sensor and time unit.

use std::collections::HashMap;
use std::path::Path;

use hdf5_pure::{AttrValue, Dataset, Datatype, File, Group};

use super::hdf5_array::{self, number_type, unreadable};
use super::table::{Column, Kind, NumberType, Table, read_scalar};
use super::{Number, OpenedInput, Origin};
use crate::data::events::io::read_options::Stated;
use crate::data::events::{ColumnOrder, ReadOptions, Sensor, TimeUnit};
use crate::data::files::Problem;

/// The datasets and groups that are tried without `--stream`. The last is the root.
const DEFAULT_PATHS: [&str; 3] = ["events", "CD/events", "/"];

type Attributes = HashMap<String, AttrValue>;

/// The events, with the metadata of the dataset or group that holds them.
struct EventTable {
    table: Table,
    stated_unit: Option<TimeUnit>,
    attributes: Attributes,
}

pub(super) fn open(origin: Origin, options: &ReadOptions) -> Result<OpenedInput, Problem> {
    if !origin.seekable {
        return Err("HDF5 cannot be read from a stream; give the file's path".into());
    }
    let file =
        File::open_streaming(origin.path).map_err(|cause| format!("not a readable HDF5 file: {cause}"))?;
    let explain_library_error = |problem: Problem| match problem.downcast::<hdf5_pure::Error>() {
        Ok(cause) => unreadable(*cause).into(),
        Err(problem) => problem,
    };
    let (path, events) = find_events(&file, origin.path, options).map_err(explain_library_error)?;
    let EventTable { table, stated_unit, attributes } = events;

    let root_attributes = file.root().attrs()?;
    let is_three_et = path.trim_matches('/') == DEFAULT_PATHS[0] && has_three_et_records(&table);
    let stated = Stated {
        sensor: sensor_in(&attributes).or(sensor_in(&root_attributes)),
        unit: stated_unit,
        offset: find_offset(&file, path, [&attributes, &root_attributes]).map_err(explain_library_error)?,
        default_sensor: is_three_et.then_some(Sensor::THREE_ET),
        default_unit: is_three_et.then_some(TimeUnit::Microseconds),
    };
    // The arrays of a group have no order.
    let columns = options.columns.filter(|_| table.arrays.len() == 1);
    table.open(stated, &ReadOptions { columns, ..options.clone() })
}

/// DSEC's `t_offset`: a dataset among the events, beside them or in the root, or else an attribute.
fn find_offset(file: &File, path: &str, attributes: [&Attributes; 2]) -> Result<Option<Number>, Problem> {
    const NAME: &str = "t_offset";
    let path = path.trim_matches('/');
    let folders = [path, path.rsplit_once('/').map_or("", |(parent, _)| parent), ""];
    let offset = match folders.into_iter().find_map(|folder| file.dataset(&format!("{folder}/{NAME}")).ok()) {
        Some(dataset) if dataset.shape()?.iter().all(|&len| len == 1) && dataset.element_size()? <= 8 => {
            read_scalar(number_type(&dataset.datatype()?), &dataset.read_raw()?)
        }
        Some(_) => None,
        None => match attributes.into_iter().find_map(|attributes| attributes.get(NAME)) {
            Some(value) => value.as_i64().map(Number::Integer).or(value.as_f64().map(Number::Float)),
            None => return Ok(None),
        },
    };
    Ok(Some(offset.ok_or(format!("`{NAME}` is not one number"))?))
}

fn find_events<'a>(
    file: &File,
    file_path: &Path,
    options: &'a ReadOptions,
) -> Result<(&'a str, EventTable), Problem> {
    let paths = options.stream.as_deref().map_or(DEFAULT_PATHS.to_vec(), |path| vec![path]);
    for &path in &paths {
        if let Ok(dataset) = file.dataset(path) {
            return Ok((path, table_from_dataset(dataset, file_path)?));
        }
        if let Ok(group) = file.group(path)
            && let Some(found) = table_from_group(&group, file_path)?
        {
            return Ok((path, found));
        }
    }
    let root = file.root();
    let contents = [root.groups()?, root.datasets()?].concat();
    Err(format!(
        "there is no dataset `{}`, and no group with the arrays t, x, y and p; the root holds {contents:?}; \
         give the path of the events with the option --stream",
        paths[0]
    )
    .into())
}

/// Records, or a matrix with one event a row.
fn table_from_dataset(dataset: Dataset, file_path: &Path) -> Result<EventTable, Problem> {
    let shape = dataset.shape()?;
    let datatype = dataset.datatype()?;
    let attributes = dataset.attrs()?;
    let columns = match (&datatype, &shape[..]) {
        (Datatype::Compound { members, .. }, [_]) => Vec::from_iter(members.iter().map(|member| Column {
            name: member.name.clone(),
            array_index: 0,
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
    let table = Table { arrays: vec![hdf5_array::open(dataset, file_path)?], columns, rows: shape[0] };
    Ok(EventTable { table, stated_unit: time_unit_in(&attributes), attributes })
}

/// One dataset for each of t, x, y and p, if the group has them.
fn table_from_group(group: &Group, file_path: &Path) -> Result<Option<EventTable>, Problem> {
    let names = group.datasets()?;
    let Some(order) = ColumnOrder::named(&names) else { return Ok(None) };
    let attributes = group.attrs()?;
    let times = group.dataset(&names[order.indices[0]])?;
    let stated_unit = time_unit_in(&times.attrs()?).or(time_unit_in(&attributes));
    let rows = times.shape()?.first().copied().unwrap_or(0);

    let mut arrays = Vec::new();
    let [t, x, y, p] = order.indices.map(|index| -> Result<Column, Problem> {
        let name = names[index].clone();
        let dataset = group.dataset(&name)?;
        let shape = dataset.shape()?;
        let number_type = number_type(&dataset.datatype()?);
        if shape != [rows] && shape != [rows, 1] {
            return Err(
                format!("`{name}` has shape {shape:?}; expected [{rows}], one value for each event").into()
            );
        }
        arrays.push(hdf5_array::open(dataset, file_path)?);
        Ok(Column { name, array_index: arrays.len() - 1, offset: 0, number_type })
    });
    Ok(Some(EventTable {
        table: Table { columns: vec![t?, x?, y?, p?], arrays, rows },
        stated_unit,
        attributes,
    }))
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

/// Whether a record is t, x, y and p and nothing else, each a little-endian `u64`. `write_hdf5` writes t as `i64`.
fn has_three_et_records(table: &Table) -> bool {
    let is_field = |(index, column): (usize, &Column)| {
        let is = |kind| column.number_type == NumberType::new(kind, 8, false);
        let in_place = column.name == ["t", "x", "y", "p"][index] && column.offset == 8 * index;
        in_place && (is(Kind::Unsigned) || index == 0 && is(Kind::Signed))
    };
    table.arrays[0].row_bytes == 32
        && table.columns.len() == 4
        && table.columns.iter().enumerate().all(is_field)
}
