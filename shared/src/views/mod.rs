//! Queries for what the console shows.
