//! Numbers without the digits that mean nothing.

/// In degrees this is a hundredth of a millimetre.
pub const COORDINATE_DECIMALS: i32 = 10;

pub fn rounded(value: f64, decimals: i32) -> f64 {
    (value * 10f64.powi(decimals)).round() / 10f64.powi(decimals)
}

/// Sizes range from nanometres to kilometres, so they keep a number of digits, and not of decimals.
pub fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}
