//! Several classes that are reported as one.

use std::collections::HashMap;

use super::instance::Instance;
use crate::error::Result;

/// For each class in a group, the id under which that group is reported.
#[derive(Debug, Default)]
pub struct Groups(pub HashMap<usize, usize>);

impl Groups {
    /// Gives each instance its group's id, and drops any that a better instance of another class in the same group
    /// overlaps by more than `iou`. `instances` must be sorted best first.
    pub fn merge(
        &self,
        instances: Vec<Instance>,
        iou: f32,
        check_cancelled: &dyn Fn() -> Result<()>,
    ) -> Result<Vec<Instance>> {
        let mut kept: Vec<Instance> = Vec::new();
        let mut own_classes = Vec::new();
        for instance in instances {
            let group = self.0.get(&instance.class_id).copied();
            let hides_it = |(better, &class_id): (&Instance, &usize)| {
                Some(better.class_id) == group && class_id != instance.class_id && better.rect.iou(instance.rect) > iou
            };
            if group.is_some() && check_cancelled().map(|()| kept.iter().zip(&own_classes).any(hides_it))? {
                continue;
            }
            own_classes.push(instance.class_id);
            kept.push(Instance { class_id: group.unwrap_or(instance.class_id), ..instance });
        }
        Ok(kept)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rect;

    #[test]
    fn the_classes_of_a_group_suppress_each_other_and_no_others() {
        let at =
            |class_id, x| Instance { class_id, confidence: 0.5, rect: Rect::around(x, 0.0, 10.0, 10.0), mask: None };
        let groups = Groups(HashMap::from([(2, 2), (5, 2)]));
        let merged = groups.merge(vec![at(5, 0.0), at(2, 1.0), at(0, 1.0), at(2, 50.0)], 0.45, &|| Ok(())).unwrap();
        assert_eq!(merged, [at(2, 0.0), at(0, 1.0), at(2, 50.0)]);
    }
}
