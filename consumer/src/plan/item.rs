//! What a plan is made of.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use offcut_rules::brake;
use offcut_rules::classes::{Move, Tier};
use offcut_shared::protocol::Audience;
use offcut_shared::protocol::census::Amount;
use offcut_shared::protocol::constant::{self, Constant};
use offcut_shared::safety::deletions::Proposal;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Objection, Reason, Section};

/// What the brake calls an item, unless its cleanup has another word.
pub(crate) const FILE: &str = "file";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Backup,
    Table,
    /// A file or directory that has no record.
    Leftover,
    /// An entry of the trash whose time is up.
    Trash,
    /// The old versions and delete markers that Offcut left at a location.
    Versions,
    /// The unfinished uploads of a key.
    Uploads,
    /// A file that nothing refers to, or that no Iceberg table reaches.
    Unreferenced,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = Action)]
pub enum Decision {
    Keep,
    Delete,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Item {
    pub kind: Kind,
    pub site: Option<String>,
    /// The name of the site's policy.
    pub policy: Option<String>,
    /// A table's name, the site or table of an entry of the trash, or the Iceberg table around an unreferenced file.
    pub name: Option<String>,
    /// Relative to the root, if it lies inside.
    pub location: String,
    pub action: Decision,
    /// Whether deleting it puts it in the trash, from where it can be brought back.
    pub to_trash: bool,
    /// The tier that a kept backup moves to: `cool`, `cold` or `archive`.
    #[schema(value_type = Option<String>)]
    pub move_to: Option<Tier>,
    /// The move itself, with its figures at the environment's prices.
    #[serde(skip)]
    pub moving: Option<Box<Move>>,
    pub reason: String,
    /// A short, stable name for what decided.
    #[serde(deserialize_with = "constant::read")]
    #[schema(value_type = String)]
    pub rule: Constant,
    /// As recorded, or else as measured. Null if neither.
    pub bytes: Option<i64>,
    pub taken_at: Option<DateTime<Utc>>,
    /// When an unreferenced file falls due, while its grace lasts or it is too young.
    pub until: Option<DateTime<Utc>>,
    /// What deleting one of its bytes would be charged, for falling short of a minimum duration.
    #[serde(skip)]
    pub(crate) early_usd_per_byte: f64,
    #[serde(skip)]
    pub record: Option<i64>,
    /// The value that `action`, `rule` and `reason` are made from.
    #[serde(skip, default = "undecided")]
    pub(crate) why: Reason,
    /// What the cleanup proposed. It is nominated only if the item still goes after the guards.
    #[serde(skip)]
    pub(crate) proposal: Option<Box<Proposal>>,
    /// Whether the proposal is of a deletion that has started before.
    #[serde(skip)]
    pub(crate) is_started: bool,
    /// What the brake calls the item, if the brake counts it.
    #[serde(skip)]
    pub(crate) counted_as: Option<Constant>,
}

/// An item that a client has read is only shown, and is never decided again.
fn undecided() -> Reason {
    Reason::TooNew
}

impl Item {
    pub fn new(kind: Kind, location: String, why: Reason) -> Self {
        let (site, policy, name, bytes, taken_at, reason, rule) = Default::default();
        let (early_usd_per_byte, record, proposal, is_started, counted_as) = Default::default();
        let action = Decision::Keep;
        let mut item = Self {
            kind,
            site,
            policy,
            name,
            location,
            action,
            to_trash: false,
            move_to: None,
            moving: None,
            reason,
            rule,
            bytes,
            taken_at,
            until: None,
            early_usd_per_byte,
            record,
            why: Reason::TooNew,
            proposal,
            is_started,
            counted_as,
        };
        item.decide(why, Audience::Tenant);
        item
    }

    pub fn decide(&mut self, why: Reason, audience: Audience) {
        let (rule, goes) = why.rule();
        self.action = if goes { Decision::Delete } else { Decision::Keep };
        self.to_trash &= goes;
        (self.rule, self.reason, self.why) = (rule, why.words(audience), why);
    }

    /// Attaches the proposal to delete the item, with the item's own reason, record, and site or name.
    pub fn propose(&mut self, proposal: Proposal) {
        let (reason, name) = (self.reason.clone(), self.site.clone().or(self.name.clone()));
        self.proposal = Some(Proposal { reason, name, record_id: self.record, ..proposal }.into());
    }

    /// The proposal, if the item goes.
    pub(crate) fn going(&self) -> Option<&Proposal> {
        self.proposal.as_deref().filter(|_| self.goes())
    }

    /// The proposal, if the item goes or moves.
    pub(crate) fn proposed(&self) -> Option<&Proposal> {
        self.proposal.as_deref().filter(|_| self.goes() || self.move_to.is_some())
    }

    /// Attaches the proposal to move a kept backup. Its record stays, so the proposal names none to remove.
    pub(crate) fn propose_move(&mut self, moving: Move, proposal: Proposal) {
        self.propose(proposal);
        self.proposal.iter_mut().for_each(|proposal| proposal.record_id = None);
        self.reason += &format!("; moves to {}", moving.class);
        (self.move_to, self.moving) = (Some(moving.tier), Some(moving.into()));
    }

    /// Takes back whatever was proposed. A backup that was only to move keeps its verdict.
    pub(crate) fn withdraw(&mut self, why: Reason, audience: Audience) {
        if self.move_to.take().is_none() {
            return self.decide(why, audience);
        }
        self.moving = None;
        self.reason = format!("{}; not moved: {}", self.why.words(audience), why.words(audience));
    }

    /// What an approval remembers of the item, if anything is to be done to it. No change passes for a deletion.
    pub fn approval(&self) -> Option<String> {
        match self.proposed() {
            Some(Proposal { change: Some(_), cause, .. }) => Some(format!("{}\n{cause}", self.location)),
            _ => self.goes().then(|| self.location.clone()),
        }
    }

    /// Whether the check found that the location belongs to a record or a root, and so is no leftover.
    pub(crate) fn is_owned(&self) -> bool {
        matches!(self.why, Reason::InUse(Objection::Protected { is_owned: true, .. }))
    }

    /// Whether it stays by a verdict, and not because a hold, a guard or a doubt keeps what is due.
    pub(crate) fn is_kept_by_policy(&self) -> bool {
        !self.goes() && matches!(self.why, Reason::Retention(_) | Reason::Linked(..))
    }

    /// Whether present files go, and not only old versions or uploads.
    pub fn loses_files(&self) -> bool {
        self.goes() && !matches!(self.kind, Kind::Versions | Kind::Uploads)
    }

    pub fn goes(&self) -> bool {
        self.action == Decision::Delete
    }
}

#[derive(Debug, Default, Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Totals {
    pub keep: u64,
    pub delete: u64,
    pub bytes_kept: u64,
    pub bytes_to_delete: u64,
    /// Those of the deletions that go into the trash. Their bytes are not freed until it is emptied.
    pub to_trash: u64,
    pub bytes_to_trash: u64,
    /// An estimate of the charge for deleting files before their storage class's minimum duration.
    pub early_deletion_usd: f64,
    /// Those of the kept backups that move to a colder class, and the bytes of theirs that do.
    pub to_move: u64,
    pub bytes_to_move: u64,
    /// Estimates of what the moves cost once, and save each month.
    pub move_cost_usd: f64,
    pub move_savings_usd: f64,
    /// The backup records looked at, and those of them that go.
    pub backups: u64,
    pub backups_to_delete: u64,
    /// What is kept, by the rule that keeps it.
    pub kept_by: BTreeMap<String, Share>,
    /// For each thing that the brake counts, how many go and how many were looked at.
    #[serde(skip)]
    braked: BTreeMap<&'static str, (u64, u64)>,
}

#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct Share {
    pub count: u64,
    pub bytes: u64,
}

impl Totals {
    /// Why the brake holds a run with this plan, if it does.
    pub fn reason_to_hold(&self, brake: Option<u8>) -> Option<String> {
        self.braked.iter().find_map(|(noun, &(due, examined))| {
            Some(brake::reason_to_hold(due, examined, brake)?.words(noun))
        })
    }

    /// Adds a section's items, and the files that its census counts and that are no items.
    pub fn add_section(&mut self, section: &Section) {
        section.items.iter().for_each(|item| self.add(item));
        let Some(census) = &section.census else { return };
        let mut spared = census.total(|folder| folder.spared);
        if census.doubt.is_some() {
            spared.add(census.total(|folder| folder.waiting));
        }
        for (rule, Amount { files, bytes }) in
            [("referenced", census.total(|folder| folder.in_use)), ("spared", spared)]
        {
            if files > 0 {
                self.braked.entry(FILE).or_default().1 += files;
                self.add_kept(rule, Share { count: files, bytes });
            }
        }
    }

    fn add_kept(&mut self, rule: &str, Share { count, bytes }: Share) {
        (self.keep, self.bytes_kept) = (self.keep + count, self.bytes_kept.saturating_add(bytes));
        let share = self.kept_by.entry(rule.into()).or_default();
        *share = Share { count: share.count + count, bytes: share.bytes.saturating_add(bytes) };
    }

    pub fn add(&mut self, item: &Item) {
        if let Some((due, examined)) = item.counted_as.map(|noun| self.braked.entry(noun).or_default()) {
            (*due, *examined) = (*due + u64::from(item.goes()), *examined + 1);
        }
        let bytes = item.bytes.unwrap_or_default().unsigned_abs();
        if item.kind == Kind::Backup && item.taken_at.is_some() {
            self.backups += 1;
            self.backups_to_delete += u64::from(item.goes());
        }
        if let Some(moving) = &item.moving {
            self.to_move += 1;
            self.bytes_to_move = self.bytes_to_move.saturating_add(moving.bytes);
            self.move_cost_usd += moving.cost_usd;
            self.move_savings_usd += moving.monthly_savings_usd;
        }
        if item.goes() {
            self.delete += 1;
            self.to_trash += u64::from(item.to_trash);
            self.bytes_to_trash = self.bytes_to_trash.saturating_add(if item.to_trash { bytes } else { 0 });
            self.early_deletion_usd += bytes as f64 * item.early_usd_per_byte;
            self.bytes_to_delete = self.bytes_to_delete.saturating_add(bytes);
        } else {
            self.add_kept(item.rule, Share { count: 1, bytes });
        }
    }
}
