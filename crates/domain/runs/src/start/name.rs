//! The words by which a run is known until somebody names it.

const MAX_CHARS: usize = 200;

/// It is never cut inside an ASCII word, since part of a secret would not be known for one.
pub(super) fn first_line(task: &str) -> Option<String> {
    let line = task.lines().map(str::trim).find(|line| !line.is_empty())?;
    if line.chars().nth(MAX_CHARS).is_none() {
        return Some(line.into());
    }
    let breaks = line.char_indices().take(MAX_CHARS).filter(|(_, c)| !c.is_ascii_graphic());
    Some(format!("{}…", line.get(..breaks.last()?.0)?.trim_end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_ends_before_the_word_that_does_not_fit() {
        assert_eq!(first_line("\r\n Fix it \r\nand more").as_deref(), Some("Fix it"));
        assert_eq!(first_line(&format!("Use {}", "k".repeat(200))).as_deref(), Some("Use…"));
        assert_eq!(first_line(&"字".repeat(300)).map(|it| it.chars().count()), Some(200));
        assert_eq!((first_line(&"k".repeat(201)), first_line(" \n")), (None, None));
    }
}
