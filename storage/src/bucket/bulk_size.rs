//! How many keys go in one bulk delete. A store counts each key against its limits, and may time out on a full request.

use std::sync::atomic::{AtomicUsize, Ordering};

/// A request of this size is not what makes a store struggle.
const SMALLEST: usize = 25;

pub struct BulkSize {
    most: usize,
    now: AtomicUsize,
}

impl BulkSize {
    pub fn new(most: usize) -> Self {
        Self { most, now: most.into() }
    }

    pub fn get(&self) -> usize {
        self.now.load(Ordering::Relaxed)
    }

    /// Notes that a request with so many keys timed out or was throttled.
    pub fn shrink(&self, sent: usize) {
        if sent > SMALLEST {
            self.now.fetch_min((sent / 4).max(SMALLEST), Ordering::Relaxed);
        }
    }

    /// Notes that a request went through.
    pub fn grow(&self) {
        let size = self.get();
        self.now.store(self.most.min(size + size.div_ceil(10)), Ordering::Relaxed);
    }
}
