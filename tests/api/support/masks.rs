//! Masks as plain pixels, column by column.

use serde_json::Value;

/// Decodes `{"size": [height, width], "counts": "..."}`.
pub fn from_rle(rle: &Value) -> Vec<bool> {
    let mut runs: Vec<i64> = Vec::new();
    let groups: Vec<i64> = rle["counts"].as_str().unwrap().bytes().map(|byte| i64::from(byte - b'0')).collect();
    for number in groups.split_inclusive(|group| group & 32 == 0) {
        let sign = if number[number.len() - 1] & 16 == 0 { 0 } else { -1 };
        let value = number.iter().rev().fold(sign, |high, group| high << 5 | group & 31);
        runs.push(if runs.len() > 2 { value + runs[runs.len() - 2] } else { value });
    }
    let pixels: Vec<bool> =
        runs.iter().enumerate().flat_map(|(index, &run)| vec![index % 2 == 1; run as usize]).collect();
    assert_eq!(pixels.len() as u64, rle["size"][0].as_u64().unwrap() * rle["size"][1].as_u64().unwrap());
    pixels
}

/// Two empty masks agree fully.
pub fn iou(a: &[bool], b: &[bool]) -> f64 {
    assert_eq!(a.len(), b.len());
    let count = |keep: fn(bool, bool) -> bool| a.iter().zip(b).filter(|&(&a, &b)| keep(a, b)).count() as f64;
    let union = count(|a, b| a || b);
    if union == 0.0 { 1.0 } else { count(|a, b| a && b) / union }
}
