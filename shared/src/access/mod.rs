//! Who may do what: tokens, and the boundary between the environments of different tenants.

pub mod sessions;
pub mod tenant_boundary;
pub mod tokens;
