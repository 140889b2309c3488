//! The names that images and users give to architectures and signals. Pure.

/// This machine's architecture, as images name it.
pub fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    }
}

/// The number of the Linux signal called `name`: `SIGTERM`, `TERM`, `SIGRTMIN+3` or `15`.
pub fn signal_number(name: &str) -> Option<i32> {
    const NAMES: [&str; 31] = [
        "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM",
        "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ", "VTALRM", "PROF",
        "WINCH", "IO", "PWR", "SYS",
    ];
    const REAL_TIME: std::ops::RangeInclusive<i32> = 34..=64;
    let name = name.to_ascii_uppercase();
    let name = name.strip_prefix("SIG").unwrap_or(&name);
    for (prefix, base) in [("RTMIN", REAL_TIME.start()), ("RTMAX", REAL_TIME.end())] {
        if let Some(offset) = name.strip_prefix(prefix) {
            let offset = if offset.is_empty() { 0 } else { i32::from(offset.parse::<i8>().ok()?) };
            return Some(base + offset).filter(|number| REAL_TIME.contains(number));
        }
    }
    let by_name = (1..).zip(NAMES).find(|(_, known)| *known == name).map(|(number, _)| number);
    by_name.or_else(|| name.parse().ok().filter(|number| (1..=*REAL_TIME.end()).contains(number)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signals_are_read_as_images_and_users_spell_them() {
        for (name, number) in [("SIGTERM", 15), ("quit", 3), ("SIGWINCH", 28), ("SIGRTMIN+3", 37), ("9", 9)] {
            assert_eq!(signal_number(name), Some(number), "{name}");
        }
        for name in ["", "SIG", "SIGNOPE", "0", "65", "-1", "SIGRTMAX+1"] {
            assert_eq!(signal_number(name), None, "{name}");
        }
    }
}
