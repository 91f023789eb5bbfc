//! Offcut's REST routes. Internal to the offcut command.
