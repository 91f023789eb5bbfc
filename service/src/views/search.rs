//! Works out what a pasted site, path or URL means, in the environments that the caller may see.

use offcut_shared::protocol::environment::Environment;
use offcut_shared::records::environments;
use offcut_shared::views::search;
use offcut_shared::{Code, Result};

use crate::operations::Operations;

pub use offcut_shared::views::search::SiteName;

/// Room for the longest location, with the signature that a URL may carry.
const MAX_BYTES: usize = 8192;
pub const MAX_SITES: usize = 50;
/// Each location found is then explained, which may sync its sources.
const MAX_LOCATIONS: usize = 5;
/// How many folders at the start of a foreign path may be another mount point's, or a CDN's.
const MAX_SKIPPED: usize = 8;

#[derive(Debug, Default)]
pub struct Found {
    pub sites: Vec<SiteName>,
    /// Environments, each with the location to ask `why` about.
    pub locations: Vec<(String, String)>,
    /// The environments that a path may belong to, where they are too many to ask them all.
    pub unasked: Vec<String>,
}

impl Operations {
    /// The caller has taken the query and the escapes off a web address.
    pub async fn search(&self, text: &str) -> Result<Found> {
        if text.len() > MAX_BYTES {
            return Err(Code::InvalidInput.error(format!("a search is at most {MAX_BYTES} bytes long")));
        }
        let only = self.narrowed_environment(None).await?;
        let id = only.as_ref().map(|environment| environment.id);
        let name = text.split_once("://").map_or(text, |(_, rest)| rest.trim_end_matches('/'));
        let sites = search::sites(&self.catalog, id, name, MAX_SITES as i64).await?;
        // A site's page says more than `why` would about a folder of the same name.
        if sites.first().is_some_and(|first| first.site == name) {
            return Ok(Found { sites, ..Found::default() });
        }
        let environments = match only {
            Some(environment) => vec![environment],
            None => environments::all(&self.catalog).await?,
        };
        let mut found =
            Found { sites, locations: self.known(&environments, text).await?, ..Found::default() };
        if found.locations.is_empty() && found.sites.is_empty() {
            let inside = environments.iter().filter(|own| own.root.key_of(text).is_ok());
            let mut names = Vec::from_iter(inside.map(|own| own.name.clone()));
            if names.len() > MAX_LOCATIONS {
                found.unasked = std::mem::take(&mut names);
            }
            found.locations = names.into_iter().map(|name| (name, text.to_owned())).collect();
        }
        Ok(found)
    }

    /// For each environment, the longest ending of a path at which it has or had something. A path that lies in an
    /// environment's root is taken as it is written.
    async fn known(&self, environments: &[Environment], text: &str) -> Result<Vec<(String, String)>> {
        let is_foreign = environments.iter().all(|own| own.root.key_of(text).is_err());
        let endings =
            text.match_indices('/').map(|(at, _)| &text[at + 1..]).filter(|rest| !rest.starts_with('/'));
        let paths =
            Vec::from_iter([text].into_iter().chain(endings.take(if is_foreign { MAX_SKIPPED } else { 0 })));
        let (mut names, mut locations) = (Vec::new(), Vec::new());
        for own in environments {
            for key in paths.iter().filter_map(|path| own.root.key_of(path).ok()) {
                names.push(own.name.clone());
                locations.push((own.id, own.root.locate(&key)));
            }
        }
        let is_known = search::are_known(&self.catalog, &locations).await?;
        let all = names.into_iter().zip(locations.into_iter().map(|(_, location)| location));
        let mut known =
            Vec::from_iter(all.zip(is_known).filter_map(|(pair, is_known)| is_known.then_some(pair)));
        known.dedup_by(|later, first| later.0 == first.0);
        known.truncate(MAX_LOCATIONS);
        Ok(known)
    }
}
