//! Policies, which all environments share.

use offcut_consumer::cleanups::backups::newly_expired;
use offcut_rules::policy::Policy;
use offcut_shared::protocol::paging::{Cursor, Page};
use offcut_shared::records::policies::{self, NamedPolicy};
use offcut_shared::records::sites::Selection;
use offcut_shared::{Code, Result};

use crate::operations::Operations;
use crate::report::words;

impl Operations {
    pub async fn policies(&self, cursor: &Cursor) -> Result<Page<NamedPolicy>> {
        policies::list(&self.catalog, cursor).await
    }

    pub async fn policy(&self, name: &str) -> Result<NamedPolicy> {
        policies::get(&self.catalog, name).await
    }

    /// Creates or replaces a policy. A change that expires more backups needs `confirm`.
    pub async fn set_policy(&self, name: &str, rules: Policy, confirm: bool) -> Result<NamedPolicy> {
        rules.check()?;
        if !confirm {
            let name = policies::canonical(name);
            self.refuse_if_more_expire(Selection { policy: Some(&name), ..Selection::default() }, &rules)
                .await?;
        }
        policies::set(&self.catalog, &self.principal, name, rules).await
    }

    pub async fn remove_policy(&self, name: &str) -> Result<NamedPolicy> {
        policies::remove(&self.catalog, &self.principal, name).await
    }

    /// The error's subject is what the caller is asked to give up, such as "3 backups".
    pub(crate) async fn refuse_if_more_expire(&self, sites: Selection<'_>, rules: &Policy) -> Result<()> {
        let lost = newly_expired(&self.catalog, sites, rules).await?.count;
        let message = format!("this expires {lost} backups that are kept now");
        if lost == 0 {
            Ok(())
        } else {
            Err(Code::ExpiresMore.error_in(&words::count(lost, "backup"), message))
        }
    }
}
