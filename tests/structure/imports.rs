//! Modules and crates depend on each other in one direction.

use std::collections::{BTreeMap, VecDeque};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::{Item, UseTree};

use super::{SourceFile, workspace};

/// For each top-level module, the others that it names, each with a file that does so.
type Imports = BTreeMap<String, BTreeMap<String, String>>;

/// The module that a file holds. It is empty for the crate's root.
fn module_of(file: &SourceFile) -> Vec<String> {
    let parts = file.path.trim_end_matches(".rs").split('/');
    let is_root = file.path == "lib.rs" || file.path == "main.rs";
    parts.filter(|part| !is_root && *part != "mod").map(String::from).collect()
}

/// Adds the items of the crate's root that these tokens name through `crate::` or `super::`. It reads tokens and
/// not syntax, so that it also sees the paths inside macros.
fn root_items(tokens: TokenStream, depth: usize, found: &mut Vec<String>) {
    let tokens = Vec::from_iter(tokens);
    let is = |at: usize, text: &str| match tokens.get(at) {
        Some(TokenTree::Group(_)) | None => false,
        Some(token) => token.to_string() == text,
    };
    let is_step = |at: usize, word: &str| is(at, word) && is(at + 1, ":") && is(at + 2, ":");
    for (at, token) in tokens.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            let is_module = group.delimiter() == Delimiter::Brace && at >= 2 && is(at - 2, "mod");
            root_items(group.stream(), depth + usize::from(is_module), found);
        }
        let climbs_to_root = (0..depth).all(|step| is_step(at + 3 * step, "super"));
        let named = match () {
            () if is_step(at, "crate") => &tokens[at + 3],
            () if climbs_to_root => &tokens[at + 3 * depth],
            () => continue,
        };
        match named {
            TokenTree::Group(list) => {
                let list = Vec::from_iter(list.stream());
                let paths = list.split(|token| token.to_string() == ",");
                found.extend(paths.filter_map(|path| path.first()).map(TokenTree::to_string));
            }
            item => found.push(item.to_string()),
        }
    }
}

/// Adds each name that a `use` of the crate's root brings in, with the module that it comes from.
fn re_exports(tree: &UseTree, module: Option<&syn::Ident>, found: &mut BTreeMap<String, String>) {
    let name = match tree {
        UseTree::Path(path) if path.ident == "crate" || path.ident == "self" => {
            return re_exports(&path.tree, None, found);
        }
        UseTree::Path(path) => return re_exports(&path.tree, module.or(Some(&path.ident)), found),
        UseTree::Group(group) => return group.items.iter().for_each(|tree| re_exports(tree, module, found)),
        UseTree::Glob(_) => panic!("a glob in a crate's root hides which module each name comes from"),
        UseTree::Name(name) => &name.ident,
        UseTree::Rename(renamed) => &renamed.rename,
    };
    found.extend(module.map(|module| (name.to_string(), module.to_string())));
}

fn imports(files: &[SourceFile]) -> Imports {
    let (roots, files): (Vec<_>, Vec<_>) = files.iter().partition(|file| module_of(file).is_empty());
    let mut origins = BTreeMap::new();
    for item in roots.iter().flat_map(|root| syn::parse_file(&root.text).unwrap().items) {
        if let Item::Use(item) = item {
            re_exports(&item.tree, None, &mut origins);
        }
    }
    let mut imports = Imports::new();
    for file in files {
        let (module, mut named) = (module_of(file), Vec::new());
        root_items(file.text.parse().unwrap(), module.len(), &mut named);
        let others =
            named.iter().map(|name| origins.get(name).unwrap_or(name)).filter(|to| **to != module[0]);
        imports
            .entry(module[0].clone())
            .or_default()
            .extend(others.map(|to| (to.clone(), file.path.clone())));
    }
    imports
}

/// The shortest circle through each module that is in one, as the files that make it.
fn circles(files: &[SourceFile]) -> Vec<String> {
    let imports = imports(files);
    let circle_through = |start: &String| {
        let (mut paths, mut seen) = (VecDeque::from([(start, Vec::new())]), Vec::new());
        while let Some((module, steps)) = paths.pop_front() {
            for (next, file) in imports.get(module).into_iter().flatten() {
                let steps = [steps.clone(), vec![format!("{file} uses {next}")]].concat();
                if next == start {
                    return Some(steps.join(", "));
                } else if !seen.contains(&next) {
                    seen.push(next);
                    paths.push_back((next, steps));
                }
            }
        }
        None
    };
    imports.keys().filter_map(circle_through).collect()
}

#[test]
fn no_import_circle_joins_the_top_level_modules_of_a_crate() {
    let mut found = Vec::new();
    for member in workspace() {
        found.extend(circles(&member.files).iter().map(|circle| format!("{}: {circle}", member.name)));
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn a_circle_is_found_however_its_import_is_written() {
    let with = |text| {
        circles(&[
            SourceFile::new("lib.rs", "mod a; mod b; pub use a::{Thing as Renamed};"),
            SourceFile::new("a.rs", "use crate::b::inner;"),
            SourceFile::new("b/inner.rs", text),
        ])
    };
    for text in [
        "use crate::a::Thing;",
        "use crate::{b::Other, a::{self, Thing}};",
        "use crate::Renamed;",
        "use super::super::a;",
        "mod deeper { use super::super::super::a; }",
        "fn f() { println!(\"{}\", crate::a::NAME); }",
    ] {
        assert_eq!(with(text)[0], "a.rs uses b, b/inner.rs uses a", "{text}");
    }
    for text in ["use super::a;", "mod deeper { use super::super::a; }", "/// See [`crate::a`].\nstruct S;"] {
        assert_eq!(with(text), [""; 0], "{text}");
    }
}

#[test]
fn the_front_ends_depend_on_neither_the_consumer_the_producer_nor_storage() {
    let workspace = workspace();
    let member = |name| workspace.iter().find(|member| member.name == name).expect(name);
    for front_end in ["offcut-api", "offcut-console", "offcut"].map(member) {
        for inner in ["offcut-consumer", "offcut-producer", "offcut-storage"].map(member) {
            assert!(!front_end.dependencies.contains(&inner.name), "{} needs {}", front_end.name, inner.name);
        }
    }
}
