//! Reading what NVIDIA's assembler and disassembler print.

/// A line for each function that spills registers.
pub fn spills(log: &str) -> Vec<String> {
    let spill = |(function, report): (&str, &str)| {
        let line = report.lines().find(|line| line.contains("spill"))?;
        let clean = line.contains(" 0 bytes spill stores, 0 bytes spill loads");
        (!clean).then(|| format!("{function} spills: {}", line.trim()))
    };
    sections(log, "Function properties for ").filter_map(spill).collect()
}

/// A line for each kernel whose `mma` did not become a tensor-core instruction.
pub fn missing_tensor_cores(ptx: &str, assembly: &str) -> Vec<String> {
    let has_hmma =
        |kernel| sections(assembly, "\n.text.").any(|(name, code)| name == kernel && code.contains("HMMA"));
    sections(ptx, ".entry ")
        .filter(|&(kernel, code)| code.contains("mma.sync") && !has_hmma(kernel))
        .map(|(kernel, _)| format!("{kernel} has mma.sync but no HMMA"))
        .collect()
}

/// Splits `text` at each `marker` into the name that follows it and the text up to the next.
pub fn sections<'a>(text: &'a str, marker: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    text.split(marker).skip(1).filter_map(|part| part.split_once(|c: char| !c.is_alphanumeric() && c != '_'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spill_is_reported_with_its_function() {
        let log = "Function properties for lean\n\
                   8 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n\
                   Function properties for fat\n\
                   0 bytes stack frame, 40 bytes spill stores, 40 bytes spill loads\n";
        assert_eq!(
            spills(log),
            ["fat spills: 0 bytes stack frame, 40 bytes spill stores, 40 bytes spill loads"]
        );
    }

    #[test]
    fn each_kernel_with_mma_needs_its_own_hmma() {
        let ptx = ".entry good(){mma.sync} .entry bad(){mma.sync} .entry plain(){}";
        let assembly = "\n.text.bad:\nFFMA\n.text.good:\nHMMA\n.text.plain:\nFFMA";
        assert_eq!(missing_tensor_cores(ptx, assembly), ["bad has mma.sync but no HMMA"]);
    }
}
