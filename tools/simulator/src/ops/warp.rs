//! Barriers, and exchanges between the lanes of a warp.

use super::each_lane;
use crate::machine::{Mask, Register, Registers, WARP_SIZE, lanes};
use crate::ptx::{Action, Checked, Decoder, Line, Type};

pub fn decode<'a>(decoder: &mut Decoder<'a>, line: &Line<'a>) -> Checked<Action> {
    match line.name {
        "activemask" => {
            let [d] = decoder.operands(line)?;
            Ok(Action::Compute(Box::new(move |registers, active| registers.fill(d, active.into(), active))))
        }
        "bar" if line.has("warp") => Ok(Action::SyncWarp { members: decoder.operands::<1>(line)?[0] }),
        "bar" | "barrier" => barrier(decoder, line),
        _ if line.mode() != "sync" || line.modifiers.len() != 2 => line.unknown(),
        "shfl" => shuffle(decoder, line),
        "vote" => vote(decoder, line),
        _ => reduce(decoder, line),
    }
}

fn barrier<'a>(decoder: &mut Decoder<'a>, line: &Line<'a>) -> Checked<Action> {
    line.allow("sync red aligned cta popc and or")?;
    if line.operands.len() != if line.has("red") { 3 } else { 1 } {
        return Err("barriers for part of a block are not supported".into());
    }
    if !line.has("red") {
        return Ok(Action::Barrier { reduction: None });
    }
    // All are true if the count of those that are not is zero.
    let ([d, _, predicate], votes, count) =
        (decoder.operands(line)?, decoder.temporary(), decoder.temporary());
    let (all, any) = (line.has("and"), line.has("or"));
    decoder.emit(each_lane(votes, [predicate], move |[p]| (p & 1) ^ u64::from(all)));
    decoder.emit(Action::Barrier { reduction: Some((votes, count)) });
    Ok(each_lane(d, [count], move |[count]| if all || any { u64::from((count == 0) == all) } else { count }))
}

fn shuffle<'a>(decoder: &mut Decoder<'a>, line: &Line<'a>) -> Checked<Action> {
    // From a lane, its operand and the bits that number the segment, the lane to read.
    let pick: fn(i32, i32, i32) -> i32 = match line.modifiers[1] {
        "up" => |lane, by, _| lane - by,
        "down" => |lane, by, _| lane + by,
        "bfly" => |lane, by, _| lane ^ by,
        "idx" => |lane, index, segment| lane & segment | index & !segment,
        _ => return line.unknown(),
    };
    let upward = line.has("up");
    let (d, in_range) = decoder.pair(line.operand(0)?)?;
    let mut source = |index| decoder.register(line.operand(index)?, Type::U32);
    let (value, operand, control, members) = (source(1)?, source(2)?, source(3)?, source(4)?);
    let exchange = move |registers: &mut Registers, active: Mask| {
        let values = *registers.row(value);
        for lane in lanes(active) {
            let control = registers.get(control, lane) as i32;
            let segment = control >> 8 & 31;
            let limit = lane as i32 & segment | control & 31 & !segment;
            let wanted = pick(lane as i32, registers.get(operand, lane) as i32 & 31, segment);
            let valid = if upward { wanted >= limit } else { wanted <= limit };
            let from = if valid { wanted as usize % WARP_SIZE } else { lane };
            if (active & registers.row(members)[lane]) >> from & 1 == 0 {
                return Err(format!("divergent shuffle: lane {lane} reads lane {from}, which takes no part"));
            }
            registers.set(d, lane, values[from].into());
            if let Some(in_range) = in_range {
                registers.set(in_range, lane, valid.into());
            }
        }
        Ok(())
    };
    Ok(Action::Collective { members, exchange: Box::new(exchange) })
}

fn vote<'a>(decoder: &mut Decoder<'a>, line: &Line<'a>) -> Checked<Action> {
    let tally: fn(Mask, Mask) -> u32 = match line.modifiers[1] {
        "ballot" => |ayes, _| ayes,
        "any" => |ayes, _| (ayes != 0).into(),
        "all" => |ayes, voters| (ayes == voters).into(),
        "uni" => |ayes, voters| (ayes == 0 || ayes == voters).into(),
        _ => return line.unknown(),
    };
    Ok(over_members(decoder.operands(line)?, move |values, voters| {
        tally(lanes(voters).fold(0, |ayes, lane| ayes | (values[lane] & 1) << lane), voters)
    }))
}

fn reduce<'a>(decoder: &mut Decoder<'a>, line: &Line<'a>) -> Checked<Action> {
    let of = line.source_type();
    let Some(update) = super::memory::update(line.modifiers[1], of) else { return line.unknown() };
    Ok(over_members(decoder.operands(line)?, move |values, members| {
        let values = lanes(members).map(|lane| u64::from(values[lane]));
        values.reduce(|total, value| update(of, [total, value, 0])).unwrap_or(0) as u32
    }))
}

/// Gives each lane a function of the values of the lanes that its mask names.
fn over_members(
    [d, value, members]: [Register; 3],
    function: impl Fn(&[u32; WARP_SIZE], Mask) -> u32 + Send + Sync + 'static,
) -> Action {
    let exchange = move |registers: &mut Registers, active: Mask| {
        let (values, masks) = (*registers.row(value), *registers.row(members));
        lanes(active).for_each(|lane| registers.set(d, lane, function(&values, masks[lane] & active).into()));
        Ok(())
    };
    Action::Collective { members, exchange: Box::new(exchange) }
}
