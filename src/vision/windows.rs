//! The parts of a picture that the model is shown one by one, and how its findings are put together again.

use super::geometry::{Size, Window};
use super::instance::Detections;

/// The windows cover the picture and do not overlap. Today the whole picture is the only one.
pub fn windows(picture: Size) -> Vec<Window> {
    vec![Window::whole(picture)]
}

/// The best `max_instances` of all windows. Windows do not overlap, so no object is in two of them.
pub fn merge(windows: Vec<Detections>, max_instances: usize) -> Detections {
    let any_truncated = windows.iter().any(|window| window.truncated);
    let mut warnings: Vec<_> = windows.iter().flat_map(|window| window.warnings.clone()).collect();
    warnings.dedup();
    let mut instances: Vec<_> = windows.into_iter().flat_map(|window| window.instances).collect();
    instances.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
    let truncated = any_truncated || instances.len() > max_instances;
    instances.truncate(max_instances);
    Detections { instances, truncated, warnings }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vision::{Instance, Rect};

    fn window(confidences: &[f32], truncated: bool) -> Detections {
        let rect = Rect::around(5.0, 5.0, 2.0, 2.0);
        let instance = |&confidence: &f32| Instance { class_id: 0, confidence, rect, mask: None };
        Detections { instances: confidences.iter().map(instance).collect(), truncated, warnings: Vec::new() }
    }

    #[test]
    fn the_best_of_all_windows_come_first_and_any_cap_is_reported() {
        for (second_is_truncated, cap, expected, truncated) in
            [(false, 3, &[0.9, 0.7, 0.5][..], false), (false, 2, &[0.9, 0.7], true), (true, 3, &[0.9, 0.7, 0.5], true)]
        {
            let merged = merge(vec![window(&[0.9, 0.5], false), window(&[0.7], second_is_truncated)], cap);
            assert_eq!(merged.instances.iter().map(|instance| instance.confidence).collect::<Vec<_>>(), expected);
            assert_eq!(merged.truncated, truncated);
        }
    }
}
