//! Takes the keys that are no files out of a page of a listing, before object_store reads it.
//!
//! object_store fails a whole page for one key that is no path, and takes a folder's marker for a file. The page is
//! handled as text, because a store writes control characters in a way that XML forbids.

use std::collections::BTreeSet;

use object_store::path::Path as Key;
use parking_lot::Mutex;

/// The log names no more keys than this.
const MAX_WARNINGS: usize = 100;

pub fn without_odd_keys(page: &str) -> String {
    let is_file = |key: &str| {
        let is_marker = key.ends_with('/');
        if !is_marker && !is_path(key) {
            warn_once(key);
        }
        !is_marker && is_path(key)
    };
    retain(&retain(page, "Contents", "Key", is_file), "CommonPrefixes", "Prefix", is_path)
}

/// The page without each `element` whose `field` has a text that is not wanted.
fn retain(page: &str, element: &str, field: &str, is_wanted: impl Fn(&str) -> bool) -> String {
    let [start, end] = [format!("<{element}>"), format!("</{element}>")];
    let [field_start, field_end] = [format!("<{field}>"), format!("</{field}>")];
    let without_unwanted = |part: &'_ str| -> String {
        let unwanted = part.split_once(&start).filter(|(_, inside)| {
            let text = inside.split_once(&field_start).and_then(|(_, rest)| rest.split_once(&field_end));
            text.is_some_and(|(text, _)| !is_wanted(text))
        });
        unwanted.map_or(part, |(before, _)| before).into()
    };
    page.split_inclusive(&end).map(without_unwanted).collect()
}

/// `key` is still escaped for XML.
fn is_path(key: &str) -> bool {
    let is_control = |reference: &str| {
        let number = reference.split(';').next().unwrap_or_default();
        let code = number.strip_prefix('x').map_or_else(|| number.parse(), |hex| u8::from_str_radix(hex, 16));
        code.is_ok_and(|code| code.is_ascii_control())
    };
    !key.starts_with('/') && Key::parse(key).is_ok() && !key.split("&#").skip(1).any(is_control)
}

fn warn_once(key: &str) {
    static NAMED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut named = NAMED.lock();
    if named.len() < MAX_WARNINGS && named.insert(key.into()) {
        tracing::warn!("passed over the key {key:?}, which has a control character, or a part that is empty, . or ..");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(keys: &[&str], folders: &[&str]) -> String {
        let keys = keys.iter().map(|key| format!("<Contents><Key>{key}</Key><Size>1</Size></Contents>"));
        let folders = folders.iter().map(|name| format!("<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>"));
        format!("<List><Prefix>a//</Prefix>{}<Next>x</Next></List>", keys.chain(folders).collect::<String>())
    }

    #[test]
    fn a_page_loses_its_odd_keys_and_nothing_else() {
        let fine = ["a.png", "&#34;a&#x27;&#x20AC;", "&amp;#13;", "a/..b/c."];
        let folders = page(&[], &["a/", "a&#x9;/", "a//"]);
        assert_eq!(without_odd_keys(&folders), page(&[], &["a/"]));
        for odd in ["Icon&#xD;", "a&#1;", "a\tb", "a//b", "/a", "a/./b", "../a", "scans.tif/"] {
            for place in 0..=fine.len() {
                let keys = [&fine[..place], &[odd], &fine[place..]].concat();
                assert_eq!(without_odd_keys(&page(&keys, &[])), page(&fine, &[]), "{odd:?}");
            }
        }
    }
}
