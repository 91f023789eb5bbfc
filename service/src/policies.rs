//! Policies, which all environments share.

use offcut_consumer::cleanups::backups::newly_expired;
use offcut_consumer::sources;
use offcut_rules::policy::Policy;
use offcut_shared::protocol::paging::{Cursor, Page};
use offcut_shared::records::policies::{self, NamedPolicy};
use offcut_shared::records::sites::Selection;
use offcut_shared::{Code, Error, Result, records};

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
            self.sync_users_of(&name, &rules).await?;
            self.refuse_if_more_expire(Selection { policy: Some(&name), ..Selection::default() }, &rules)
                .await?;
        }
        policies::set(&self.catalog, &self.principal, name, rules).await
    }

    pub async fn remove_policy(&self, name: &str) -> Result<NamedPolicy> {
        policies::remove(&self.catalog, &self.principal, name).await
    }

    /// Brings up to date the sources whose sites have a policy, if these rules would change it, so that a count of what
    /// would expire has the backups made since the last run. A source that cannot be read is counted as it last was.
    pub(crate) async fn sync_users_of(&self, name: &str, rules: &Policy) -> Result<()> {
        let name = policies::canonical(name);
        if self.policy(&name).await.is_ok_and(|present| present.rules == *rules) {
            return Ok(());
        }
        for used in self.policy_uses().await?.into_iter().filter(|used| used.policy == name) {
            let syncing = async {
                let environment = self.environment(&used.environment).await?;
                let source =
                    records::sources::find(&mut *self.catalog.connection().await?, environment.id).await?;
                if source.is_some() {
                    sources::refresh(&self.scope(&used.environment, None).await?).await?;
                }
                Ok::<_, Error>(())
            };
            if let Err(error) = Box::pin(syncing).await {
                tracing::warn!(
                    "The backups of {} are counted as they were last read: {error}",
                    used.environment
                );
            }
        }
        Ok(())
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
