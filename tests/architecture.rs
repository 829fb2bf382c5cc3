//! Imports point one way: down the layers, and never in a circle between files. Test code is exempt.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};

/// Each crate's sources, with its layers: a top-level module may import from the rows below its own, and not from its own
/// row. Cargo keeps the crates themselves in order. The modules of `vision` have no layers.
const CRATES: [(&str, &[&[&str]]); 3] = [
    (
        "src",
        &[
            &["cli"],
            &["http"],
            &["runs"],
            &["events"],
            &["formats"],
            &["package", "evaluation"],
            &["video", "fetch"],
            &["storage"],
        ],
    ),
    (
        "crates/engine/src",
        &[&["quantize"], &["pipeline"], &["models"], &["options"], &["backend"], &["onnx"], &["tasks", "wire"]],
    ),
    ("crates/vision/src", &[]),
];

/// A module's path from the crate's root, such as `["video", "clip"]`. Each module is one file.
type Module = Vec<String>;
type Imports = BTreeMap<Module, BTreeSet<Module>>;

#[test]
fn imports_point_down_the_layers() {
    for (folder, layers) in CRATES.into_iter().filter(|(_, layers)| !layers.is_empty()) {
        assert_eq!(wrong_way(&imports(&sources(folder)), layers), [""; 0]);
    }
}

/// Flags and printing are `cli`'s alone, and HTTP is `http`'s, so that a run is the same by every way in.
#[test]
fn each_way_in_keeps_its_libraries_to_itself() {
    for (module, text) in sources("src") {
        for (library, owner) in [("clap::", "cli"), ("indicatif::", "cli"), ("io::stdout", "cli"), ("actix_", "http")] {
            assert!(module.first().is_some_and(|folder| folder == owner) || !text.contains(library), "{module:?}");
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    for (folder, _) in CRATES {
        assert_eq!(in_circles(imports(&sources(folder))), [""; 0]);
    }
}

#[test]
fn a_wrong_import_is_found_however_it_is_written() {
    let (folder, layers) = CRATES[0];
    for line in [
        "use crate::http::Service;",
        "use crate::{storage::Draft, runs::Tools};",
        "use super::super::formats::*;",
        "fn f() { crate::cli::run(); }",
        "fn f() { println!(\"{}\", crate::formats::JSON); }",
    ] {
        let mut sources = sources(folder);
        sources.get_mut(&module("video::version")).unwrap().push_str(line);
        assert_eq!(wrong_way(&imports(&sources), layers).len(), 1, "{line}");
    }
}

#[test]
fn a_circle_is_found_also_through_a_folders_exports() {
    for line in ["use super::clip::Clip;", "use super::Clip;"] {
        let mut sources = sources("src");
        sources.get_mut(&module("video::version")).unwrap().push_str(line);
        assert!(in_circles(imports(&sources)).contains(&"video::version".into()), "{line}");
    }
}

fn module(path: &str) -> Module {
    path.split("::").map(Into::into).collect()
}

/// The text of each module that is reached from lib.rs outside tests.
fn sources(folder: &str) -> BTreeMap<Module, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let mut sources = BTreeMap::new();
    let mut pending = vec![Module::new()];
    while let Some(module) = pending.pop() {
        let path = root.join(module.join("/"));
        let candidates = [path.join("lib.rs"), path.join("mod.rs"), path.with_extension("rs")];
        let text = candidates.iter().find_map(|file| std::fs::read_to_string(file).ok()).unwrap();
        for item in syn::parse_file(&text).unwrap().items {
            if let syn::Item::Mod(child) = item
                && child.content.is_none()
                && !is_for_tests(&child.attrs)
            {
                pending.push([module.clone(), vec![child.ident.to_string()]].concat());
            }
        }
        sources.insert(module, text);
    }
    sources
}

fn is_for_tests(attributes: &[syn::Attribute]) -> bool {
    let is_cfg_test = |list: &syn::MetaList| list.path.is_ident("cfg") && list.tokens.to_string() == "test";
    attributes.iter().any(|attribute| attribute.meta.require_list().is_ok_and(is_cfg_test))
}

fn imports(sources: &BTreeMap<Module, String>) -> Imports {
    let of_one = |(module, text): (&Module, &String)| {
        let mut paths = Paths::default();
        paths.visit_file(&syn::parse_file(text).unwrap());
        let targets = paths.0.iter().map(|path| resolve(module, path, sources)).filter(|target| target != module);
        (module.clone(), targets.collect())
    };
    // A crate's root is named by every import of what it exports, and so is left out.
    sources.iter().filter(|(module, _)| !module.is_empty()).map(of_one).collect()
}

/// The last module that `path` leads through. A path that leads through none, as to another crate, gives `from`.
fn resolve(from: &Module, path: &[String], sources: &BTreeMap<Module, String>) -> Module {
    let mut module = from.clone();
    for (index, name) in path.iter().enumerate() {
        match name.as_str() {
            "crate" => module.clear(),
            "super" => _ = module.pop(),
            "self" if index == 0 => {}
            _ if sources.contains_key(&[&module[..], &path[index..=index]].concat()) => module.push(name.clone()),
            _ => break,
        }
    }
    module
}

/// Every path in a file, from its `use` items and from its code.
#[derive(Default)]
struct Paths(Vec<Vec<String>>);

impl Paths {
    fn add_tree(&mut self, start: &[String], tree: &syn::UseTree) {
        let with = |name: &syn::Ident| [start, &[name.to_string()]].concat();
        match tree {
            syn::UseTree::Path(path) => self.add_tree(&with(&path.ident), &path.tree),
            syn::UseTree::Name(name) => self.0.push(with(&name.ident)),
            syn::UseTree::Rename(rename) => self.0.push(with(&rename.ident)),
            syn::UseTree::Glob(_) => self.0.push(start.to_vec()),
            syn::UseTree::Group(group) => group.items.iter().for_each(|tree| self.add_tree(start, tree)),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item(&mut self, item: &syn::Item) {
        match item {
            syn::Item::Mod(syn::ItemMod { attrs, .. })
            | syn::Item::Impl(syn::ItemImpl { attrs, .. })
            | syn::Item::Use(syn::ItemUse { attrs, .. })
                if is_for_tests(attrs) => {}
            syn::Item::Use(item) => self.add_tree(&[], &item.tree),
            // Inside a module that is part of a file, the first `super` is that file.
            syn::Item::Mod(_) => {
                let first = self.0.len();
                visit::visit_item(self, item);
                self.0[first..].iter_mut().filter(|path| path[0] == "super").for_each(|path| _ = path.remove(0));
            }
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        // A lone name is a variable or a type, even if a module is named alike.
        if path.segments.len() > 1 {
            self.0.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    /// A macro's arguments are not parsed, so paths are picked from their text.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let text = call.tokens.to_string().replace(" :: ", "::");
        let words = text.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':'));
        self.0.extend(words.filter(|word| word.starts_with("crate::") || word.starts_with("super::")).map(module));
    }

    /// `pub(in path)` is no import.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn wrong_way(imports: &Imports, layers: &[&[&str]]) -> Vec<String> {
    let layer = |name: &str| {
        layers.iter().position(|row| row.contains(&name)).unwrap_or_else(|| panic!("give {name} its place in CRATES"))
    };
    let mut wrong = Vec::new();
    for (module, targets) in imports {
        for target in targets {
            let (Some(from), Some(to)) = (module.first(), target.first()) else { continue };
            if from != to && layer(to) <= layer(from) {
                wrong.push(format!("{} imports {}", module.join("::"), target.join("::")));
            }
        }
    }
    wrong
}

/// What is left after removing, again and again, the modules that import none of the rest or that none imports.
fn in_circles(mut imports: Imports) -> Vec<String> {
    loop {
        let is_loose = |module: &&Module| {
            !imports[*module].iter().any(|target| imports.contains_key(target))
                || !imports.values().any(|targets| targets.contains(*module))
        };
        match imports.keys().find(is_loose).cloned() {
            Some(loose) => _ = imports.remove(&loose),
            None => return imports.keys().map(|module| module.join("::")).collect(),
        }
    }
}
