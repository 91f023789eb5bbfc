//! What the console's screens ask for beyond the other operations. A token confines these in the same way.

mod answers;
pub mod calendar;
pub mod overview;
pub mod policy_change;
pub mod review;
pub mod search;
mod sessions;
mod trash;
