//! What a change to a policy would expire and cost, and saving it once a person has seen that.

use offcut_consumer::cleanups::backups::newly_expired;
use offcut_rules::policy::Policy;
use offcut_shared::Result;
use offcut_shared::records::policies::{self, NamedPolicy};
use offcut_shared::records::sites::Selection;
use offcut_shared::views::sites;

use super::answers::refuse_more;
use crate::operations::Operations;
use crate::report::Comparison;

pub use offcut_shared::views::sites::PolicyUse;

impl Operations {
    /// The sites that each policy has, in each environment that the caller may see.
    pub async fn policy_uses(&self) -> Result<Vec<PolicyUse>> {
        sites::policy_uses(&self.catalog, self.confined_to()).await
    }

    /// A comparison for each environment that has sites under the policy, of those sites alone. `progress` gets how
    /// many of how many environments are done.
    pub async fn preview_policy(
        &self,
        name: &str,
        rules: &Policy,
        mut progress: impl FnMut(usize, usize),
    ) -> Result<Vec<Comparison>> {
        rules.check()?;
        self.sync_users_of(name, rules).await?;
        let (name, mut uses, mut comparisons) =
            (policies::canonical(name), self.policy_uses().await?, Vec::new());
        uses.retain(|used| used.policy == name);
        for used in &uses {
            progress(comparisons.len(), uses.len());
            comparisons.push(self.compare_sites(&used.environment, Some(&name), rules.clone()).await?);
        }
        Ok(comparisons)
    }

    /// Saves a policy, unless it would now expire more backups than the number that a person was shown.
    pub async fn set_policy_as_shown(&self, name: &str, rules: Policy, shown: u64) -> Result<NamedPolicy> {
        rules.check()?;
        self.sync_users_of(name, &rules).await?;
        let canonical = policies::canonical(name);
        let sites = Selection { policy: Some(&canonical), ..Selection::default() };
        refuse_more(newly_expired(&self.catalog, sites, &rules).await?.count, shown, "backup")?;
        self.set_policy(name, rules, true).await
    }
}
