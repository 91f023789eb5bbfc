//! What the command line calls: the operations of this process, or the same ones on a server.
//!
//! A route answers with the type that its operation returns, so a field that is added to a result needs no change here.

mod calls;
mod continued;
mod operations;
mod remote;

use offcut_service::Operations;

pub use crate::lines::PlanPart;
pub use remote::Remote;

#[derive(Clone)]
pub enum Client {
    Local(Box<Operations>),
    Remote(Remote),
}

impl From<&Operations> for Client {
    fn from(operations: &Operations) -> Self {
        Self::Local(operations.clone().into())
    }
}

impl From<&Self> for Client {
    fn from(client: &Self) -> Self {
        client.clone()
    }
}
