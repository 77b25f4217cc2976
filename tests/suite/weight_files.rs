//! Writing, reading and loading weights.

use std::fs;
use std::path::PathBuf;

use oculograd::nn::{Linear, Module, Weights};
use oculograd::{DType, Device, Result, Rng, Tensor};
use tempfile::TempDir;

use super::harness::{assert_refused, bits, dtypes, tensor};

fn scratch_file() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.safetensors");
    (folder, path)
}

/// A strided view in each dtype, a scalar and an empty tensor.
fn assorted(device: Device) -> Result<Weights> {
    let numbers = Tensor::rand(&[3, 5], device, &mut Rng::new(0))?.mul(3.0)?;
    let views =
        dtypes(device).map(|dtype| Ok((dtype.to_string(), numbers.to_dtype(dtype)?.t()?.narrow(0, 1, 3)?)));
    let mut weights: Weights = views.collect::<Result<_>>()?;
    weights.tensors.insert("scalar".into(), Tensor::full(&[], -0.0, device)?);
    weights.tensors.insert("empty".into(), Tensor::zeros(&[0, 2], device)?);
    weights
        .metadata
        .extend([("step", "7"), ("note", "\"é\"\n")].map(|(key, text)| (key.into(), text.into())));
    Ok(weights)
}

fn contents(weights: &Weights) -> Vec<(String, DType, Vec<usize>, Vec<u64>)> {
    weights.tensors.iter().map(|(key, x)| (key.clone(), x.dtype(), x.shape().into(), bits(x))).collect()
}

fn model(seed: u64, device: Device) -> Result<Linear> {
    let model = Linear::new(2, 3, &mut Rng::new(seed))?;
    model.to_device(device)?;
    Ok(model)
}

pub fn every_dtype_comes_back_and_is_written_the_same_again(device: Device) -> Result<()> {
    let ((_folder, path), weights) = (scratch_file(), assorted(device)?);
    weights.write(&path)?;
    let (bytes, read) = (fs::read(&path).unwrap(), Weights::read(&path)?);
    assert_eq!((contents(&read), &read.metadata), (contents(&weights), &weights.metadata));
    assert_eq!(safetensors::SafeTensors::deserialize(&bytes).unwrap().len(), weights.tensors.len());
    read.write(&path)?;
    assert_eq!(fs::read(&path).unwrap(), bytes);
    Ok(())
}

pub fn a_file_that_does_not_fit_names_the_key_and_changes_nothing(device: Device) -> Result<()> {
    let ((_folder, path), target) = (scratch_file(), model(0, device)?);
    let before = contents(&target.weights());
    let misfits = [
        ("weight", Some(Tensor::ones(&[2, 3], device)?), "[3, 2]"),
        ("bias", Some(Tensor::ones(&[3, 1], device)?), "[3, 1]"),
        ("bias", Some(Tensor::ones(&[3], (DType::I64, device))?), "i64"),
        ("bias", None, "missing"),
        ("extra", Some(Tensor::ones(&[1], device)?), "unexpected"),
    ];
    for (key, entry, cause) in misfits {
        let mut weights = model(1, device)?.weights();
        weights.tensors.remove(key);
        weights.tensors.extend(entry.map(|entry| (key.into(), entry)));
        weights.write(&path)?;
        assert_refused(target.load(&Weights::read(&path)?), &["model.safetensors", key, cause]);
        assert_refused(target.load_file(&path), &["model.safetensors", key, cause]);
        assert_eq!(contents(&target.weights()), before);
    }
    Ok(())
}

pub fn loading_converts_to_the_models_dtype_and_device(device: Device) -> Result<()> {
    let (source, target) = (model(1, Device::Cpu)?, model(0, device)?);
    source.to_dtype(DType::F16)?;
    let prefixed: Weights =
        source.weights().tensors.into_iter().map(|(key, x)| (format!("module.{key}"), x)).collect();
    target.load(&prefixed.strip_prefix("module.")?)?;
    assert_eq!(target.weight.tensor().options(), device.into());
    assert_eq!(bits(&target.weight.tensor()), bits(&source.weight.tensor()));
    Ok(())
}

pub fn a_partial_load_reports_the_other_keys_and_a_shared_parameter_needs_one(device: Device) -> Result<()> {
    let ((_folder, path), source, first) = (scratch_file(), model(1, device)?, model(0, device)?);
    let tied = [Linear { weight: first.weight.clone(), bias: None }, first];
    let mut weights: Weights = [("1.weight", &source.weight), ("2.weight", &source.weight)]
        .map(|(key, param)| (key.into(), param.tensor()))
        .into_iter()
        .collect();
    let report = tied.load_partial(&weights)?;
    assert_eq!((report.missing, report.unexpected), (vec!["1.bias".into()], vec!["2.weight".into()]));
    assert_eq!(bits(&tied[0].weight.tensor()), bits(&source.weight.tensor()));

    weights.tensors.remove("2.weight");
    weights.tensors.insert("1.bias".into(), tensor(device, &[1.0, 2.0, 3.0], &[3])?);
    weights.to_dtype(DType::BF16)?.write(&path)?;
    tied.load_file(&path)?;
    assert_eq!(tied[1].bias.as_ref().unwrap().tensor().to_vec::<f32>()?, [1.0, 2.0, 3.0]);
    Ok(())
}

pub fn a_file_cut_anywhere_is_refused(device: Device) -> Result<()> {
    let (_folder, path) = scratch_file();
    model(0, device)?.weights().write(&path)?;
    let bytes = fs::read(&path).unwrap();
    for len in 0..bytes.len() {
        fs::write(&path, &bytes[..len]).unwrap();
        let place = match bytes.len() - len {
            ..=24 => "weight",
            25..=36 => "bias",
            _ => "header",
        };
        assert_refused(Weights::read(&path), &["model.safetensors", "cut short", place]);
    }
    fs::write(&path, b"PK\x03\x04 and the rest of an archive").unwrap();
    assert_refused(Weights::read(&path), &["torch.save", "save_file"]);
    Ok(())
}

pub fn damaged_files_are_read_or_refused_without_a_panic(device: Device) -> Result<()> {
    let ((_folder, path), rng) = (scratch_file(), &mut Rng::new(0));
    assorted(device)?.write(&path)?;
    let (original, mut outcomes) = (fs::read(&path).unwrap(), [0; 2]);
    for _ in 0..3000 {
        let (mut bytes, at) = (original.clone(), rng.integer(0..=original.len() - 1));
        match rng.integer(0..=3) {
            0 => bytes[at] = rng.integer(0..=255) as u8,
            1 => bytes[at] = b'0' + rng.integer(0..=9) as u8,
            2 => bytes.swap(at, rng.integer(0..=at)),
            _ => bytes[at..].iter_mut().take(19).for_each(|byte| *byte = b'9'),
        }
        fs::write(&path, bytes).unwrap();
        let read = Weights::read(&path).map(|weights| contents(&weights));
        outcomes[usize::from(read.is_ok())] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
    Ok(())
}

pub fn a_change_to_any_byte_of_a_tensor_is_noticed(device: Device) -> Result<()> {
    let (_folder, path) = scratch_file();
    let target = model(0, device)?;
    target.weights().write(&path)?;
    let original = fs::read(&path).unwrap();
    for at in original.len() - 4 * target.parameter_count()..original.len() {
        let mut bytes = original.clone();
        bytes[at] ^= 1;
        fs::write(&path, bytes).unwrap();
        assert_refused(Weights::read(&path), &["model.safetensors", "damaged", "checksum"]);
        assert_refused(target.load_file(&path), &["model.safetensors", "damaged", "checksum"]);
    }
    Ok(())
}

pub fn every_integer_dtype_is_read(_: Device) -> Result<()> {
    let (_folder, path) = scratch_file();
    let read = |dtype: &str, data: &[u8]| {
        let header =
            format!(r#"{{"x":{{"dtype":"{dtype}","shape":[2],"data_offsets":[0,{}]}}}}"#, data.len());
        fs::write(&path, [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()).unwrap();
        Weights::read(&path)?.tensors["x"].to_vec::<i64>()
    };
    // A 7, and then all bits set.
    let data = |size: usize| [vec![7], vec![0; size - 1], vec![255; size]].concat();
    for (dtype, size, last) in
        [("I8", 1, -1), ("I16", 2, -1), ("I32", 4, -1), ("U16", 2, 65535), ("U32", 4, 4294967295)]
    {
        assert_eq!(read(dtype, &data(size))?, [7, last], "{dtype}");
    }
    assert_eq!(read("U64", &[7, i64::MAX].map(i64::to_le_bytes).concat())?, [7, i64::MAX]);
    assert_refused(read("U64", &data(8)), &["x", "U64", "i64"]);
    Ok(())
}

pub fn one_key_for_two_parameters_and_two_values_for_one_are_refused(device: Device) -> Result<()> {
    oculograd::module! {
        struct Clash {
            first as "layer": Linear,
            second as "layer": Linear,
        }
    }
    let (_folder, path) = scratch_file();
    let clash = Clash { first: model(0, device)?, second: model(1, device)? };
    assert_refused(clash.weights().write(&path), &["two tensors", "layer."]);
    assert_refused(clash.load(&clash.weights()), &["two parameters", "layer.weight"]);

    let shared = model(2, device)?;
    let tied = [&shared, &shared];
    let before = contents(&tied.weights());
    let untied = [clash.first, clash.second].weights();
    untied.write(&path)?;
    assert_refused(tied.load(&untied), &["0.weight", "1.weight", "differ"]);
    assert_refused(tied.load_file(&path), &["0.weight", "1.weight", "differ"]);
    assert_eq!(contents(&tied.weights()), before);
    tied.load(&tied.weights())
}

pub fn writers_of_one_path_take_turns(_: Device) -> Result<()> {
    let (folder, path) = scratch_file();
    let write_and_read = |writer: usize| {
        let own = Tensor::full(&[50_000 + 10_000 * writer], writer as f64, DType::F32)?;
        for _ in 0..15 {
            Weights::from_iter([("x".to_string(), own.clone())]).write(&path)?;
            let read = &Weights::read(&path)?.tensors["x"];
            assert_eq!(read.min()?.item()?, read.max()?.item()?);
        }
        Result::Ok(())
    };
    std::thread::scope(|scope| {
        let writers = [0, 1, 2].map(|writer| scope.spawn(move || write_and_read(writer)));
        writers.into_iter().try_for_each(|writer| writer.join().unwrap())
    })?;
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    Ok(())
}
