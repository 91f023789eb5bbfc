//! What storage costs. Every figure in dollars is an estimate from these prices.

use chrono::{DateTime, TimeDelta, Utc};
use offcut_rules::classes::{Classes, DAYS_IN_MONTH, GB, Stored, Terms};
use offcut_rules::root::Provider;
use offcut_shared::protocol::environment::{Environment, StorageClass};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Price {
    pub usd_per_gb_month: f64,
    /// True if the environment has no price of its own, so that this is a list price.
    pub default: bool,
    pub storage_class: StorageClass,
    /// A file deleted sooner is billed for the rest of these days.
    pub minimum_days: i32,
    #[serde(skip)]
    listed: f64,
}

impl Price {
    pub fn of(environment: &Environment) -> Self {
        use StorageClass::*;
        let standard = environment.vendor().standard();
        let (listed, minimum_days) = match (environment.storage_class, environment.root.provider()) {
            (Standard, _) => (standard.usd_per_gb_month, standard.minimum_days as i32),
            (Infrequent, _) => (0.0125, 30),
            (Nearline | Cool, _) => (0.01, 30),
            (Coldline, _) => (0.004, 90),
            (Glacier | Cold, _) => (0.0036, 90),
            (Archive, Provider::Azure) => (0.002, 180),
            (Archive, Provider::S3) | (DeepArchive, _) => (0.00099, 180),
            (Archive, _) => (0.0012, 365),
        };
        Self {
            usd_per_gb_month: environment.price_per_gb_month.unwrap_or(listed),
            default: environment.price_per_gb_month.is_none(),
            storage_class: environment.storage_class,
            minimum_days,
            listed,
        }
    }

    pub fn monthly(&self, bytes: f64) -> f64 {
        bytes / GB * self.usd_per_gb_month
    }

    pub fn of_byte_days(&self, byte_days: f64) -> f64 {
        self.monthly(byte_days) / DAYS_IN_MONTH
    }

    /// The charge for deleting one byte of this age.
    pub fn early_per_byte(&self, age: TimeDelta) -> f64 {
        let short = TimeDelta::days(self.minimum_days.into()) - age.max(TimeDelta::zero());
        self.of_byte_days(short.as_seconds_f64().max(0.0) / 86_400.0)
    }
}

/// The prices of all an environment's classes. Its own price scales the list prices of the others alike.
#[derive(Debug, Clone, Copy)]
pub struct Prices<'a> {
    pub classes: Classes<'a>,
    own: Price,
}

impl<'a> Prices<'a> {
    pub fn of(environment: &'a Environment) -> Self {
        Self { classes: environment.storage_classes(), own: Price::of(environment) }
    }

    /// What the environment pays, as a share of the list price.
    pub fn scale(self) -> f64 {
        self.own.usd_per_gb_month / self.own.listed
    }

    fn terms(self, class: Option<&str>) -> Option<Terms> {
        class.and_then(|class| self.classes.terms(Some(class)))
    }

    /// The standard class, and any whose terms are not known, has the environment's own price.
    pub fn of_class(self, class: Option<&str>) -> Price {
        self.terms(class).map_or(self.own, |terms| Price {
            usd_per_gb_month: terms.usd_per_gb_month * self.scale(),
            minimum_days: terms.minimum_days as i32,
            ..self.own
        })
    }

    /// The charge for deleting objects now, if their listing names a class.
    pub fn early_charge(self, stored: &Stored, now: DateTime<Utc>) -> Option<f64> {
        self.terms(stored.class.as_deref())?;
        let age = now - stored.since.unwrap_or(now);
        Some(stored.bytes as f64 * self.of_class(stored.class.as_deref()).early_per_byte(age))
    }

    /// The charge for the requests and the reading that move objects.
    pub fn move_charge(self, stored: &Stored, to: &str) -> f64 {
        let read = self.terms(stored.class.as_deref()).map_or(0.0, |from| from.usd_per_gb_read);
        let requests = self.terms(Some(to)).map_or(0.0, |to| to.of_requests(stored.files));
        (requests + stored.bytes as f64 / GB * read) * self.scale()
    }
}
