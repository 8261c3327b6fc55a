//! One line of styled text that knows its width.

use std::fmt;
use std::ops::{Add, AddAssign};

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

/// Spells out each character that could move the cursor, break the line or reverse its direction.
pub fn safe(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        );
        if character.is_control() || reorders {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Whatever goes in is made [`safe`]. It displays with colour codes, which `print` drops if it must.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text(Vec<(Style, String)>);

impl Text {
    pub fn styled(style: Style, text: impl fmt::Display) -> Self {
        Self(vec![(style, safe(&text.to_string()))])
    }

    pub fn plain(text: impl fmt::Display) -> Self {
        Self::styled(PLAIN, text)
    }

    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, span)| span.width()).sum()
    }

    /// At most `width` wide, ending in an ellipsis if anything was cut.
    pub fn truncate(mut self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let mut used = 0;
        for (_, span) in &mut self.0 {
            span.retain(|character| {
                used += character.width().unwrap_or(0);
                used < width
            });
        }
        self + "…"
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::plain(text)
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::plain(text)
    }
}

impl<T: Into<Text>> AddAssign<T> for Text {
    fn add_assign(&mut self, more: T) {
        self.0.extend(more.into().0);
    }
}

impl<T: Into<Text>> Add<T> for Text {
    type Output = Self;
    fn add(mut self, more: T) -> Self {
        self += more;
        self
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut spans = self.0.iter().filter(|(_, span)| !span.is_empty());
        spans.try_for_each(|(style, span)| write!(f, "{style}{span}{style:#}"))
    }
}

/// Lines of at most `width`, broken at spaces: the first begins with `lead`, and the rest line up under
/// its text. A longer word is left whole, so that it can be copied.
pub fn paragraph(lead: impl Into<Text>, text: &str, width: usize) -> String {
    let lead = lead.into();
    let indent = lead.width();
    let (mut lines, mut used) = (lead.to_string(), indent);
    for word in safe(text).split(' ').filter(|word| !word.is_empty()) {
        if used > indent && used + 1 + word.width() > width {
            lines += &format!("\n{:indent$}", "");
            used = indent;
        } else if used > indent {
            lines.push(' ');
            used += 1;
        }
        lines += word;
        used += word.width();
    }
    lines + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_control_the_terminal() {
        let text = Text::plain("a\x1b[2J\n\u{9b}\u{202e}é");
        assert_eq!(text.to_string(), r"a\u{1b}[2J\n\u{9b}\u{202e}é");
    }

    #[test]
    fn truncation_counts_columns() {
        assert_eq!((Text::plain("ab") + "日本語").truncate(6).to_string(), "ab日…");
        assert_eq!(Text::plain("abc").truncate(3).to_string(), "abc");
    }

    #[test]
    fn a_paragraph_lines_up_under_its_lead() {
        assert_eq!(
            paragraph("- ", "one two three unbreakable", 9),
            "- one two\n  three\n  unbreakable\n"
        );
    }
}
