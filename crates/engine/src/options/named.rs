//! The options whose values have names: `line`, `zone`, `dwell` and `group`.
//!
//! Each may be repeated. A list in JSON or TOML, or a variable, joins its values with commas, so one text may hold
//! several. A table gives `name:` where a query has `name=`.

use std::collections::HashSet;
use std::fmt;

use seggate_vision::{Dwell, Line, Point, Zone};
use serde_json::Value;

use super::kinds::{Kind, MAX_LIST_BYTES, text_schema};

const MAX_ENTRIES: usize = 100;
const MAX_NAME_CHARS: usize = 100;
const MAX_CORNERS: usize = 256;

/// Classes that are reported as one.
#[derive(Clone, Debug, PartialEq)]
pub struct ClassGroup {
    pub name: String,
    /// As in `classes`, a name with commas is several items.
    pub classes: Vec<String>,
}

pub struct NamedList;

pub trait Named: fmt::Display + PartialEq + Sized {
    const EXAMPLE: &str;
    /// The name for a value that was given without one. `None` means that a name is required.
    const UNNAMED: Option<&str>;

    /// Whether this is one of the items that follow a name.
    fn is_item(text: &str) -> bool;

    /// The error says what is wrong with the items.
    fn new(name: String, items: &[&str]) -> Result<Self, String>;

    fn name(&self) -> &str;
}

impl<T: Named> Kind<Vec<T>> for NamedList {
    fn schema(&self, default: &Vec<T>) -> Value {
        text_schema(default.iter().map(T::to_string).collect::<Vec<_>>().join(","))
    }

    fn parse(&self, text: &str) -> Result<Vec<T>, String> {
        let mut list = Vec::new();
        self.write(&mut list, &[text.into()]).map(|()| list)
    }

    fn write(&self, field: &mut Vec<T>, values: &[String]) -> Result<(), String> {
        if values.iter().map(String::len).sum::<usize>() > MAX_LIST_BYTES {
            return Err(format!("takes at most {MAX_LIST_BYTES} bytes"));
        }
        field.clear();
        for text in values {
            let malformed = || format!("must be like {}, not {text:.100?}", T::EXAMPLE);
            for (name, items) in entries::<T>(text).ok_or_else(malformed)? {
                let numbered =
                    |word| if field.is_empty() { String::from(word) } else { format!("{word}{}", field.len() + 1) };
                let name =
                    Some(name).filter(|name| !name.is_empty()).or(T::UNNAMED.map(numbered)).ok_or_else(malformed)?;
                if name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control) {
                    return Err(format!("takes names of up to {MAX_NAME_CHARS} characters, on one line"));
                }
                field
                    .push(T::new(name.clone(), &items).map_err(|why| format!("{name:?} {why}, as in {}", T::EXAMPLE))?);
                if field.len() > MAX_ENTRIES {
                    return Err(format!("may be given at most {MAX_ENTRIES} times"));
                }
            }
        }
        let mut names = HashSet::new();
        let twice = field.iter().find(|entry| !names.insert(entry.name()));
        twice.map_or(Ok(()), |entry| Err(format!("has the name {:?} twice", entry.name())))
    }
}

/// Each name with its items. A name may hold commas and equals signs, since it ends at the sign before an item.
fn entries<T: Named>(text: &str) -> Option<Vec<(String, Vec<&str>)>> {
    let separator = if text.contains('=') { '=' } else { ':' };
    let mut entries: Vec<(String, Vec<&str>)> = Vec::new();
    let mut name_so_far = String::new();
    for part in text.split(',').filter(|part| !part.trim().is_empty()) {
        match part.rsplit_once(separator).filter(|(_, item)| T::is_item(item.trim())) {
            Some((name, item)) => {
                let name = std::mem::take(&mut name_so_far) + name;
                entries.push((name.trim().into(), vec![item.trim()]));
            }
            None if name_so_far.is_empty() && T::is_item(part.trim()) => match entries.last_mut() {
                Some((_, items)) => items.push(part.trim()),
                None => entries.push((String::new(), vec![part.trim()])),
            },
            None => name_so_far.extend([part, ","]),
        }
    }
    name_so_far.is_empty().then_some(entries)
}

fn coordinate(text: &str) -> Option<f32> {
    text.parse().ok().filter(|number: &f32| number.is_finite())
}

/// Gives `None` if an `x` has no `y`.
fn points(items: &[&str]) -> Option<Vec<Point>> {
    let numbers: Vec<f32> = items.iter().copied().filter_map(coordinate).collect();
    numbers.len().is_multiple_of(2).then(|| numbers.as_chunks().0.to_vec())
}

/// Other tools take fractions of the frame. Read as pixels, those would make a figure too small to count anything.
fn check_are_pixels(items: &[&str]) -> Result<(), String> {
    let are_fractions = items.iter().copied().filter_map(coordinate).all(|number| (0.0..=1.0).contains(&number));
    if are_fractions { Err("seems to be in fractions of the frame, but points are in pixels".into()) } else { Ok(()) }
}

impl Named for Line {
    const EXAMPLE: &str = "door=384,0,384,576";
    const UNNAMED: Option<&str> = Some("line");

    fn is_item(text: &str) -> bool {
        coordinate(text).is_some()
    }

    fn new(name: String, items: &[&str]) -> Result<Self, String> {
        check_are_pixels(items)?;
        match points(items).as_deref() {
            Some(&[from, to]) if from != to => Ok(Self { name, ends: [from, to] }),
            _ => Err("needs the x and y of two different points".into()),
        }
    }

    fn name(&self) -> &str {
        &self.name
    }
}

impl Named for Zone {
    const EXAMPLE: &str = "queue=0,0,300,0,300,200,0,200";
    const UNNAMED: Option<&str> = Some("zone");

    fn is_item(text: &str) -> bool {
        coordinate(text).is_some()
    }

    fn new(name: String, items: &[&str]) -> Result<Self, String> {
        check_are_pixels(items)?;
        let corners = points(items).filter(|corners| (3..=MAX_CORNERS).contains(&corners.len()));
        let zone =
            Self { name, corners: corners.ok_or_else(|| format!("needs the x and y of 3 to {MAX_CORNERS} corners"))? };
        Some(zone).filter(Self::is_simple).ok_or_else(|| "needs its corners in their order around an area".into())
    }

    fn name(&self) -> &str {
        &self.name
    }
}

impl Named for Dwell {
    const EXAMPLE: &str = "queue=30";
    const UNNAMED: Option<&str> = Zone::UNNAMED;

    fn is_item(text: &str) -> bool {
        coordinate(text).is_some()
    }

    fn new(zone: String, items: &[&str]) -> Result<Self, String> {
        let seconds = if let [only] = items { only.parse().ok().filter(|&seconds| seconds > 0.0) } else { None };
        Ok(Self { zone, seconds: seconds.ok_or("needs one number of seconds above 0")? })
    }

    fn name(&self) -> &str {
        &self.zone
    }
}

impl Named for ClassGroup {
    const EXAMPLE: &str = "vehicle=car,truck,bus";
    const UNNAMED: Option<&str> = None;

    fn is_item(text: &str) -> bool {
        !text.is_empty() && !text.contains('=')
    }

    fn new(name: String, items: &[&str]) -> Result<Self, String> {
        Ok(Self { name, classes: items.iter().map(|&class| class.into()).collect() })
    }

    fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Display for ClassGroup {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.name, self.classes.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read<T: Named>(values: &[&str]) -> Result<Vec<String>, String> {
        let mut list: Vec<T> = Vec::new();
        NamedList.write(&mut list, &values.iter().map(|&text| text.into()).collect::<Vec<_>>())?;
        Ok(list.iter().map(T::to_string).collect())
    }

    #[test]
    fn they_are_read_as_people_type_them() {
        for values in
            [&["a=1,2,3,4", "b=5,6,7,8.5"][..], &[" a = 1, 2, 3, 4,b=5,6,7,8.5,", ""], &["a:1,2,3,4,b:5,6,7,8.5"]]
        {
            assert_eq!(read::<Line>(values).unwrap(), ["a=1,2,3,4", "b=5,6,7,8.5"]);
        }
        assert_eq!(read::<Line>(&["1,2,3,4", "5,6,7,8"]).unwrap(), ["line=1,2,3,4", "line2=5,6,7,8"]);
        assert_eq!(read::<ClassGroup>(&["a=car, bus,b=0"]).unwrap(), ["a=car,bus", "b=0"]);
    }

    #[test]
    fn any_name_comes_back_as_it_was_written() {
        let mut rng = fastrand::Rng::with_seed(26);
        for _ in 0..500 {
            let middle: String =
                (0..rng.usize(..6)).map(|_| rng.choice(['a', '=', ':', '"', 'é', '(', ' ']).unwrap()).collect();
            let text = format!("{}{middle}x, {middle}y=1,2,3,4", rng.choice(['=', '+', 'a']).unwrap());
            assert_eq!(read::<Line>(&[&text]).unwrap(), [text]);
        }
    }

    #[test]
    fn a_refusal_says_what_is_wrong() {
        for (refusal, words) in [
            (read::<Line>(&["a=1,2,3"]), "two different points"),
            (read::<Line>(&["a=1,2,1,2"]), "two different points"),
            (read::<Line>(&["a=1,x,3,4"]), "must be like door="),
            (read::<Line>(&["a=1,NaN,3,4"]), "must be like door="),
            (read::<Line>(&["a=1,2,3,4", "a=1,2,3,5"]), "twice"),
            (read::<Line>(&["a\nb=1,2,3,4"]), "on one line"),
            (read::<Line>(&["a=0.5,0,0.5,1"]), "points are in pixels"),
            (read::<Zone>(&["a=0,0,1,0,1,1,0,1"]), "points are in pixels"),
            (read::<Zone>(&["a=0.2,0.2,0.8,0.2,0.8,0.9,0.2,0.9"]), "points are in pixels"),
            (read::<Zone>(&["a=0,0,9,9"]), "3 to 256 corners"),
            (read::<Zone>(&["a=0,0,9,0,0,5,9,9"]), "in their order"),
            (read::<Zone>(&["a=0,0,5,5,9,9"]), "around an area"),
            (read::<Dwell>(&["a=0"]), "seconds above 0"),
            (read::<Dwell>(&["a=1,2"]), "one number"),
            (read::<Dwell>(&["a=30s"]), "must be like queue=30"),
            (read::<ClassGroup>(&["car,bus"]), "must be like vehicle="),
            (read::<ClassGroup>(&["vehicle="]), "must be like vehicle="),
        ] {
            assert!(refusal.as_ref().is_err_and(|why| why.contains(words)), "{refusal:?}");
        }
    }
}
