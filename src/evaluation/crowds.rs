//! What `iscrowd` means in one file. In COCO it marks a region that need not be found. CVAT sets it on every brush
//! mask.

use anyhow::bail;

use super::truth::Label;

/// COCO's own crowds have ids from here on.
const COCO_CROWD_IDS: u64 = 900_000_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Crowds {
    /// They count neither way, as in COCO.
    Ignore,
    /// Each is an object like any other.
    Objects,
}

#[derive(Default)]
pub struct CrowdMarks {
    labels: usize,
    crowds: usize,
    /// How many of the crowds have the traits of each origin.
    of_coco: usize,
    of_cvat: usize,
}

impl CrowdMarks {
    pub fn count(&mut self, label: &Label, id: Option<u64>, has_cvats_attributes: bool) {
        self.labels += 1;
        if label.is_crowd {
            self.crowds += 1;
            self.of_coco += usize::from(id >= Some(COCO_CROWD_IDS));
            self.of_cvat += usize::from(has_cvats_attributes);
        }
    }

    /// In COCO, about one label in 80 is a crowd.
    pub fn meaning(&self) -> anyhow::Result<Crowds> {
        let Self { labels, crowds, of_coco, of_cvat } = *self;
        if of_coco == crowds {
            return Ok(Crowds::Ignore);
        }
        if of_cvat == crowds || 2 * crowds > labels {
            tracing::warn!(
                "{crowds} of the {labels} labels are crowds (iscrowd), as CVAT marks drawn masks, so they are scored as \
                 objects; --crowds ignore leaves them out"
            );
            return Ok(Crowds::Objects);
        }
        if 10 * crowds > labels {
            bail!(
                "{crowds} of the {labels} labels are crowds (iscrowd), which is too many to tell what they are; give \
                 --crowds objects if they are drawn masks, as CVAT's are, or --crowds ignore if they are real crowds"
            );
        }
        tracing::info!(
            "{crowds} of the {labels} labels are crowds (iscrowd), and do not count; --crowds objects scores them"
        );
        Ok(Crowds::Ignore)
    }
}
