//! A location with all its readings, including those through symbolic links on local disk.

mod hops;

use offcut_rules::location::{Reading, disk_paths, readings};

use self::hops::Links;
use crate::Result;

#[derive(Debug, Clone)]
pub struct Place {
    pub location: String,
    written: Vec<Reading>,
    linked: Vec<Reading>,
}

impl Place {
    pub async fn of(location: &str) -> Result<Self> {
        Ok(Self::all(vec![location.to_owned()]).await?.remove(0))
    }

    /// Reads each location, resolving links as they are now.
    pub async fn all(locations: Vec<String>) -> Result<Vec<Self>> {
        let read = move || {
            let mut links = Links::default();
            let place = |location: String| {
                let written = readings(&location);
                let hops = disk_paths(&location).into_iter().flat_map(|path| links.follow(&path));
                let mut linked: Vec<_> = hops.flat_map(|hop| readings(&hop.to_string_lossy())).collect();
                linked.retain(|reading| !written.contains(reading));
                linked.sort_unstable();
                linked.dedup();
                Self { location, written, linked }
            };
            locations.into_iter().map(place).collect()
        };
        Ok(tokio::task::spawn_blocking(read).await?)
    }

    /// Reads locations that are only compared with each other, under one root that is known to hold no link.
    pub async fn all_without_links(locations: Vec<String>) -> Result<Vec<Self>> {
        let place = |location: String| Self { written: readings(&location), linked: Vec::new(), location };
        Ok(tokio::task::spawn_blocking(move || locations.into_iter().map(place).collect()).await?)
    }

    pub fn readings(&self) -> impl Iterator<Item = &Reading> + Clone {
        self.written.iter().chain(&self.linked)
    }

    /// The readings that need no link.
    pub(crate) fn written(&self) -> &[Reading] {
        &self.written
    }

    pub(crate) fn linked(&self) -> &[Reading] {
        &self.linked
    }

    /// Whether `reading` is this place, or lies around it.
    pub fn is_within(&self, reading: &Reading) -> bool {
        self.readings().any(|own| reading.contains(own))
    }
}

/// Splits places, by index, into the smallest groups such that no two groups overlap.
pub fn overlapping_groups<'a>(places: impl IntoIterator<Item = &'a Place>) -> Vec<Vec<usize>> {
    let (mut readings, mut leaders) = (Vec::new(), Vec::new());
    for (at, place) in places.into_iter().enumerate() {
        readings.extend(place.readings().map(|reading| (reading, at)));
        leaders.push(at);
    }
    fn leader(leaders: &mut [usize], mut at: usize) -> usize {
        while leaders[at] != at {
            leaders[at] = leaders[leaders[at]];
            at = leaders[at];
        }
        at
    }
    // In order, whatever lies inside a reading follows it directly.
    readings.sort_unstable();
    let mut outermost: Option<(&Reading, usize)> = None;
    for (reading, at) in readings {
        match outermost.filter(|(outer, _)| outer.contains(reading)) {
            Some((_, around)) => {
                let joined = leader(&mut leaders, at);
                leaders[joined] = leader(&mut leaders, around);
            }
            None => outermost = Some((reading, at)),
        }
    }
    let mut groups = vec![Vec::new(); leaders.len()];
    (0..leaders.len()).for_each(|at| groups[leader(&mut leaders, at)].push(at));
    groups.retain(|group| !group.is_empty());
    groups
}
