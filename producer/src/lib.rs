//! Offcut's scheduler. Internal to the offcut command.
