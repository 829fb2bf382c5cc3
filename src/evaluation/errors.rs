//! Why a model fails: its errors by kind, and the AP that each kind costs. The method is that of Bolya and others'
//! TIDE.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::curve::{mean, precision_by_recall};
use super::matching::{Match, Verdict};
use super::scoreboard::Scoreboard;
use super::scores::{Confusion, Cost, ErrorKind, Mistakes};

const MOST_CONFUSIONS: usize = 10;

/// The index of a label's picture, and the label's index within that picture.
type LabelId = (u32, u32);

impl Match {
    fn error(&self) -> Option<ErrorKind> {
        match self.verdict {
            Verdict::Hit(_) | Verdict::InCrowd => None,
            Verdict::Duplicate => Some(ErrorKind::Duplicate),
            Verdict::WrongClass(_) => Some(ErrorKind::WrongClass),
            Verdict::BadOutline(_) => Some(ErrorKind::BadOutline),
            Verdict::Background => Some(ErrorKind::Background),
        }
    }

    /// The label that the instance has found, rightly or not.
    fn label(&self) -> Option<LabelId> {
        let (Verdict::Hit(place) | Verdict::WrongClass(place) | Verdict::BadOutline(place)) = self.verdict else {
            return None;
        };
        Some((self.picture, place))
    }
}

impl Scoreboard<'_> {
    /// The counts are at the threshold `conf`, and the costs over all thresholds.
    pub(super) fn errors(&self, conf: f64) -> BTreeMap<ErrorKind, Cost> {
        let before = self.ap50_without(None);
        let cost = |kind| {
            let count = match kind {
                ErrorKind::Missed => self.missed(conf).iter().sum(),
                _ => self.matches_above(conf).filter(|found| found.error() == Some(kind)).count(),
            };
            (kind, Cost { count, ap50_lost: (self.ap50_without(Some(kind)) - before).max(0.0) })
        };
        ErrorKind::ALL.map(cost).into()
    }

    /// For each class, how many of its labels no instance above `conf` has come near.
    fn missed(&self, conf: f64) -> Vec<usize> {
        let found: HashSet<LabelId> = self.matches_above(conf).filter_map(Match::label).collect();
        self.classes
            .iter()
            .map(|class| class.labels.iter().filter(|label| !found.contains(&(label.picture, label.place))).count())
            .collect()
    }

    /// The AP50 if one kind of error were mended. A missed label then does not count. An instance with a wrong class or
    /// outline becomes a hit if it is the best for a label that has none, and any other such error goes.
    fn ap50_without(&self, mended: Option<ErrorKind>) -> f64 {
        let mut matches: Vec<&Match> =
            self.matches_above(-1.0).filter(|found| found.verdict != Verdict::InCrowd).collect();
        matches.sort_by(|one, other| other.confidence.total_cmp(&one.confidence));
        let mut taken: HashSet<LabelId> =
            matches.iter().filter(|found| found.error().is_none()).filter_map(|found| found.label()).collect();
        let mut by_class = vec![Vec::new(); self.classes.len()];
        for found in matches {
            if found.error().is_none() || found.error() != mended {
                by_class[found.class as usize].push((found.error().is_none(), 1.0));
            } else if let Some((picture, place)) = found.label().filter(|&label| taken.insert(label)) {
                by_class[self.label(picture, place).class].push((true, 1.0));
            }
        }
        let forgiven = if mended == Some(ErrorKind::Missed) { self.missed(-1.0) } else { vec![0; self.classes.len()] };
        let labelled =
            self.classes.iter().zip(by_class).zip(forgiven).filter(|((class, _), _)| !class.labels.is_empty());
        mean(labelled.map(|((class, found), forgiven)| match class.labels.len() - forgiven {
            0 => 1.0,
            labels => mean(precision_by_recall(found.into_iter(), labels as f64)),
        }))
    }

    /// The pairs of classes that the model confuses, commonest first.
    pub(super) fn confusions(&self, conf: f64) -> Vec<Confusion> {
        let mut counts: BTreeMap<[usize; 2], usize> = BTreeMap::new();
        for found in self.matches_above(conf) {
            if let Verdict::WrongClass(place) = found.verdict {
                *counts.entry([self.label(found.picture, place).class, found.class as usize]).or_default() += 1;
            }
        }
        let name = |class: usize| self.truth.classes[class].clone();
        let mut confusions: Vec<_> = counts
            .into_iter()
            .map(|([labelled, found], count)| Confusion { labelled: name(labelled), found: name(found), count })
            .collect();
        confusions.sort_by_key(|confusion| Reverse(confusion.count));
        confusions.truncate(MOST_CONFUSIONS);
        confusions
    }

    /// The mistakes in each picture that is scored, at the threshold `conf`.
    pub(super) fn mistakes(&self, conf: f64) -> Vec<Mistakes> {
        let of_picture = |picture: usize| Mistakes {
            picture,
            file: self.truth.pictures[picture].path.display().to_string(),
            ..Mistakes::default()
        };
        let mut all: Vec<Mistakes> = (0..self.truth.pictures.len()).map(of_picture).collect();
        self.classes.iter().flat_map(|class| &class.labels).for_each(|label| all[label.picture as usize].missed += 1);
        for found in self.matches_above(conf) {
            let picture = &mut all[found.picture as usize];
            match found.verdict {
                Verdict::InCrowd => {}
                Verdict::Hit(_) => {
                    (picture.right, picture.missed) = (picture.right + 1, picture.missed.saturating_sub(1))
                }
                _ => picture.wrong += 1,
            }
        }
        self.pictures.iter().map(|&picture| std::mem::take(&mut all[picture])).collect()
    }
}
