//! Kubernetes quantities, which the API server rewrites: `1024Mi` comes back as `1Gi`.

/// The amount in thousandths, rounded up as Kubernetes does. `None` for a negative or malformed one.
pub fn millis(text: &str) -> Option<u128> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let (number, suffix) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let (twos, tens): (u32, i64) = match suffix {
        "n" => (0, -9),
        "u" => (0, -6),
        "m" => (0, -3),
        "" => (0, 0),
        "k" => (0, 3),
        "M" => (0, 6),
        "G" => (0, 9),
        "T" => (0, 12),
        "P" => (0, 15),
        "E" => (0, 18),
        "Ki" => (10, 0),
        "Mi" => (20, 0),
        "Gi" => (30, 0),
        "Ti" => (40, 0),
        "Pi" => (50, 0),
        "Ei" => (60, 0),
        _ => (0, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into()),
    };
    let tens = tens + 3 - i64::try_from(fraction.len()).ok()?;
    let scale = 10u128.checked_pow(u32::try_from(tens.abs()).ok()?)?;
    let amount = digits.checked_mul(1 << twos)?;
    if tens < 0 { Some(amount.div_ceil(scale)) } else { amount.checked_mul(scale) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (text, want) in [
            ("1", 1000),
            ("0.5", 500),
            (".5", 500),
            ("500m", 500),
            ("1u", 1),
            ("1.5Gi", (1536 << 20) * 1000),
            ("1536Mi", (1536 << 20) * 1000),
            ("2G", 2_000_000_000_000),
            ("+2e9", 2_000_000_000_000),
            ("1E", 10u128.pow(21)),
        ] {
            assert_eq!(millis(text), Some(want), "{text}");
        }
    }

    #[test]
    fn other_text_is_no_quantity() {
        for text in ["", "Gi", "1GB", "1 Gi", "1K", "-1", "1.2.3", "1e999", "1e-2147483648", "１"] {
            assert_eq!(millis(text), None, "{text}");
        }
    }
}
