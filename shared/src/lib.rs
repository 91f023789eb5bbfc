//! Offcut's catalog, lock, jobs and queue. Internal to the offcut command.
