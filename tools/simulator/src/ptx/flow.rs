//! A kernel's control flow: its loops, and an order in which diverged lanes meet again early.

use super::{Action, Program};

/// Reverse postorder: an instruction ranks after all that lead to it, loops aside. The order of the text
/// would not do, since the compiler moves rare paths behind the place where they rejoin.
pub fn ranks(program: &Program) -> Vec<u32> {
    let count = program.instructions.len();
    let (mut ranks, mut seen) = (vec![0; count], vec![false; count]);
    let mut next_rank = count as u32;
    let mut stack = vec![(0, successors(program, 0))];
    seen[0] = true;
    while let Some((at, remaining)) = stack.last_mut() {
        // Taking the latest successor first ranks a loop's exit after its body.
        match remaining.pop() {
            Some(next) if seen[next] => {}
            Some(next) => {
                seen[next] = true;
                stack.push((next, successors(program, next)));
            }
            None => {
                next_rank -= 1;
                ranks[*at] = next_rank;
                stack.pop();
            }
        }
    }
    ranks
}

/// Whether some path leads from the instruction back to it.
pub fn is_in_loop(program: &Program, at: usize) -> bool {
    let (mut seen, mut stack) = (vec![false; program.instructions.len()], successors(program, at));
    while let Some(next) = stack.pop() {
        if !std::mem::replace(&mut seen[next], true) {
            stack.extend(successors(program, next));
        }
    }
    seen[at]
}

fn successors(program: &Program, at: usize) -> Vec<usize> {
    let instruction = &program.instructions[at];
    let mut successors = match &instruction.action {
        Action::Branch { label } => vec![program.labels[*label]],
        Action::BranchTable { labels, .. } => labels.iter().map(|&label| program.labels[label]).collect(),
        Action::Exit => Vec::new(),
        _ => vec![at + 1],
    };
    successors.extend(instruction.guard.map(|_| at + 1));
    successors.sort_unstable();
    successors
}
