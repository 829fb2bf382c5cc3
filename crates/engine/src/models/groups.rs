//! The option `group`, in one model's class ids.

use std::collections::HashMap;
use std::sync::Arc;

use seggate_vision::Groups;
use seggate_vision::error::{Code, Result};

use super::classes::Classes;
use crate::options::ClassGroup;

/// A group takes the id of its first class.
pub struct Grouping<'a> {
    classes: &'a Classes,
    /// Each group's name, and the ids of its classes.
    groups: Vec<(&'a str, Vec<usize>)>,
    /// For each class in a group, that group's index.
    members: HashMap<usize, usize>,
}

impl<'a> Grouping<'a> {
    /// Fails if a group names a class that the model lacks, or that is in another group.
    pub fn new(classes: &'a Classes, given: &'a [ClassGroup]) -> Result<Self> {
        let mut grouping = Self { classes, groups: Vec::new(), members: HashMap::new() };
        for (index, group) in given.iter().enumerate() {
            let mut ids = Vec::new();
            for class in classes.rejoin(&group.classes) {
                for id in classes.ids_of(&class, "group")? {
                    match grouping.members.insert(id, index) {
                        None => ids.push(id),
                        Some(earlier) if earlier == index => {}
                        Some(_) => return Err(Code::BadOption.because(format!("group: {class:?} is in two groups"))),
                    }
                }
            }
            if classes.iter().enumerate().any(|(id, name)| *name == group.name && !ids.contains(&id)) {
                return Err(Code::BadOption.because(format!("group: {:?} is the name of another class", group.name)));
            }
            grouping.groups.push((&group.name, ids));
        }
        Ok(grouping)
    }

    /// As [`Classes::ids_of`]. A group's name, or any of its classes, stands for all of them.
    pub fn ids_of(&self, class: &str, option: &str) -> Result<Vec<usize>> {
        if let Some((_, ids)) = self.groups.iter().find(|(name, _)| name.eq_ignore_ascii_case(class)) {
            return Ok(ids.clone());
        }
        let with_its_group = |id| self.members.get(&id).map_or_else(|| vec![id], |&group| self.groups[group].1.clone());
        Ok(self.classes.ids_of(class, option)?.into_iter().flat_map(with_its_group).collect())
    }

    pub fn reported_ids(&self) -> Groups {
        Groups(self.members.iter().map(|(&id, &group)| (id, self.groups[group].1[0])).collect())
    }

    /// The class names with each group's in its place; `None` if there is no group.
    pub fn names(&self) -> Option<Arc<[String]>> {
        let mut names = (!self.groups.is_empty()).then(|| self.classes.to_vec())?;
        for (name, ids) in &self.groups {
            names.extend((names.len()..=ids[0]).map(|id| id.to_string()));
            names[ids[0]] = (*name).into();
        }
        Some(names.into())
    }
}
