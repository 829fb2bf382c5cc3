//! COCO's 80 classes, and the category ids that its annotations give them.

pub const CLASSES: usize = 80;
/// The ids run from 1 to 90, and a model that uses them has an output for 0 too.
pub const IDS: usize = 91;
/// The category ids that belong to none of COCO's classes.
const UNUSED_IDS: [usize; 11] = [0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83];
/// Lists of these classes differ in a few names: Darknet's has `motorbike`, `aeroplane`, `sofa` and `tvmonitor`.
const MAX_OTHER_NAMES: usize = 8;
const NAMES: &str = "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,\
    parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,handbag,tie,\
    suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,tennis racket,\
    bottle,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,\
    chair,couch,potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,\
    toaster,sink,refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush";

/// How a model's class ids become the `category_id` of COCO's formats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Categories {
    /// The model has COCO's classes in their order.
    Coco,
    /// The model has COCO's classes at COCO's own ids.
    SameIds,
    /// The model has other classes. COCO's tools keep 0 for the background, so the categories count from 1.
    FromOne,
}

impl Categories {
    pub fn of(names: &[String]) -> Self {
        match names.len() {
            CLASSES if are_cocos(names.iter()) => Self::Coco,
            IDS if are_cocos(used_ids().map(|id| &names[id])) => Self::SameIds,
            _ => Self::FromOne,
        }
    }

    pub fn id(self, class_id: usize) -> usize {
        match self {
            Self::Coco => UNUSED_IDS.into_iter().fold(class_id, |id, unused| id + usize::from(id >= unused)),
            Self::SameIds => class_id,
            Self::FromOne => class_id + 1,
        }
    }
}

/// Spreads 80 names over COCO's own ids. An unused id is its own name.
pub fn at_own_ids(names: &[String]) -> Vec<String> {
    let mut names = names.to_vec();
    UNUSED_IDS.into_iter().for_each(|id| names.insert(id, id.to_string()));
    names
}

fn used_ids() -> impl Iterator<Item = usize> {
    (0..IDS).filter(|id| !UNUSED_IDS.contains(id))
}

fn are_cocos<'a>(names: impl Iterator<Item = &'a String>) -> bool {
    let letters = |name: &str| name.to_lowercase().replace([' ', '_', '-'], "");
    names.zip(NAMES.split(',')).filter(|(name, cocos)| letters(name) != letters(cocos)).count() <= MAX_OTHER_NAMES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_model_with_cocos_classes_gets_cocos_ids() {
        let ids = |names: &[String], wanted: [&str; 4]| {
            wanted.map(|name| Categories::of(names).id(names.iter().position(|own| own == name).unwrap()))
        };
        let wanted = ["person", "stop sign", "dog", "toothbrush"];
        let mut names: Vec<String> = NAMES.split(',').map(Into::into).collect();
        names[3] = "motorbike".into();
        assert_eq!([ids(&names, wanted), ids(&at_own_ids(&names), wanted)], [[1, 13, 18, 90]; 2]);
        assert!((0..CLASSES).map(|class| Categories::Coco.id(class)).eq(used_ids()));

        assert_eq!(ids(&[&names[..], &["plate".into()]].concat(), wanted), [1, 12, 17, 80]);
        names.reverse();
        assert_eq!(ids(&names, wanted), [80, 69, 64, 1]);
    }
}
