//! How long the console's pages take.

use crate::Bench;

pub async fn pages(_bench: &Bench) {}
