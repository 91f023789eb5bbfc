//! Whether a database names the files of a folder. If it seems not to, their names may be built from ids.

/// So many different names, each of which another file has too, are no longer chance.
const LEAST_SHARED_NAMES: usize = 5;

/// Fewer missing files than this say nothing about the database.
const LEAST_MISSING: u32 = 5;

/// The files of one folder that are in use.
#[derive(Default)]
pub struct FolderUse {
    files: u32,
    has_own_use: bool,
    shared_names: Vec<String>,
}

impl FolderUse {
    /// Counts a file. `shared_name` is set if it is in use only by a name that another file has too, such as `logo.png`.
    pub fn add(&mut self, shared_name: Option<&str>) {
        self.files += 1;
        match shared_name {
            None => self.has_own_use = true,
            Some(name) if self.is_known() || self.shared_names.iter().any(|known| known == name) => {}
            Some(name) => self.shared_names.push(name.into()),
        }
    }

    pub fn is_known(&self) -> bool {
        self.has_own_use || self.shared_names.len() >= LEAST_SHARED_NAMES
    }

    /// Why the folder's unused files stay, if they do. The database names `missing` files that it lacks.
    pub fn doubt(&self, folder: &str, missing: u32) -> Option<String> {
        let used = self.files;
        if !self.is_known() {
            let but = if used > 0 { " but by a name that other files have too" } else { "" };
            Some(format!(
                "no file in {folder}/ is in use{but}, so its names may be built from ids: if they are not, list it in `abandoned`"
            ))
        } else if missing > used && missing >= LEAST_MISSING {
            Some(format!(
                "the database names {missing} files that {folder}/ lacks and {used} that it has, so it may be another \
                 copy's: if it is right, `skip` what names them, or list the folder in `abandoned`"
            ))
        } else {
            None
        }
    }
}
